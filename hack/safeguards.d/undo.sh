# shellcheck shell=bash
undo=internal/registry
unit "undo: a blob that cannot be examined" $undo/undo.go 's/case isLost\(err\):/case err != nil:/' ./$undo CannotExamine
unit "undo: a manifest that cannot be read" $undo/undo_entry.go 's/case isLost\(source.err\):/case source.err != nil:/' ./$undo CannotExamine
unit "undo: the journal changes last" $undo/undo.go 's/if err := u.putBack\(ctx, p.back\);/if err := cmp.Or(u.updateJournal(ctx, p), u.putBack(ctx, p.back));/' ./$undo StopsAtAnyWrite
unit "undo: the rest keeps what it shares" $undo/undo_select.go 's/\|\| needed\[e\]/|| needed[e] \&\& false/' ./$undo ChildrenAndSignatures
unit "undo: an empty selection" $undo/undo_select.go 's/only.Validate\(\); err != nil/only.Validate(); err != nil \&\& len(only.Repos) > 0/' ./$undo BadSelection
unit "undo: tags that a rule still expires" $undo/undo.go 's/u.foreseeExpiry\(ctx, opts.Retention\)//' ./$undo RuleStillExpires
bed "undo: a full volume" $undo/filesystem/put.go 's/errors.Join\(err, s.unlinkAll\(current, dir\+"\/index", dir\)\)/err/' ./$undo RunsOutOfSpace
