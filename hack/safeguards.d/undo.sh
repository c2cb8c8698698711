# shellcheck shell=bash
undo=internal/registry
bucket=$undo/objectstore
unit "undo: a blob that cannot be examined" $undo/undo_blobs.go 's/case isLost\(err\):/case err != nil:/' ./$undo CannotExamine
unit "undo: a manifest that cannot be read" $undo/undo_blobs.go 's/case isLost\(source.err\):/case source.err != nil:/' ./$undo CannotExamine
unit "undo: the journal changes last" $undo/undo.go 's/if err := (u.putBack\(.*\)); err/if err := cmp.Or(u.updateJournal(ctx, p), \1); err/' ./$undo StopsAtAnyWrite
unit "undo: the rest keeps what it shares" $undo/undo_select.go 's/\|\| needed\[e\]/|| needed[e] \&\& false/' ./$undo ChildrenAndSignatures
unit "undo: an empty selection" $undo/undo_select.go 's/only.Validate\(\); err != nil/only.Validate(); err != nil \&\& len(only.Repos) > 0/' ./$undo BadSelection
unit "undo: tags that a rule still expires" $undo/undo.go 's/u.foreseeExpiry\(ctx, opts.Retention\)//' ./$undo RuleStillExpires
bed "undo: a full volume" $undo/filesystem/put.go 's/errors.Join\(err, s.unlinkAll\(current, dir\+"\/index", dir\)\)/err/' ./$undo RunsOutOfSpace
unit "bucket: undo never overwrites a push" $bucket/restore_tags.go 's/Absent: true//' ./$bucket OvertakesIt
unit "bucket: servers: old times before the link" $bucket/rank.go 's/return c.WriteFile\(.*/return nil/' ./$bucket 'KilledAndRepeated/honored'
unit "bucket: servers: old times of a slow link" $bucket/rank.go 's/return p.written <= tag.Pushed/return false \&\& p.written <= tag.Pushed/' ./$bucket SlowLink
unit "bucket: servers: conditions are tried" $bucket/restore_tags.go 's/if s.conditional \{/if true {/' ./$bucket 'WithoutConditions|UndoYields'
unit "bucket: servers: an undo's notice" $bucket/exclusive.go 's/encode\(names/encode(nil/' ./$bucket PushWaitsForAnUndo
unit "undo: many: a notice holds the whole batch" $bucket/exclusive.go 's/encode\(names/encode(names[:1]/' ./$bucket EveryTagOfABatch
unit "undo: many: the claims on the whole batch" $bucket/exclusive.go 's/outwaitGates\(ctx, names\)/outwaitGates(ctx, names[:1])/' ./$bucket EveryTagOfABatch
unit "undo: many: children before their index" $undo/undo_restore.go 's/wave = max\(wave, 1\+later/wave = min(wave, 1+later/' ./$bucket NoIndexBefore
unit "undo: many: a blob that a listing omits" $bucket/survey.go 's/return v.byName.BlobSize\(ctx, d\)/return 0, fs.ErrNotExist/' ./$bucket NoBlobForLost
unit "undo: many: a link that a listing omits" $bucket/survey.go 's/ && s.listsCompletely\(\) \{/ {/' ./$bucket ATagThatAListingOmits
unit "undo: many: the content of a listed link" $bucket/survey.go 's/listed && etag == sound/listed \&\& etag != (fingerprint{})/' ./$bucket OnlyAListingShows
