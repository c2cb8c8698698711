# shellcheck shell=bash
delete=internal/registry
plan=$delete/delete_plan.go
refusal=$delete/delete_refusal.go
erase=$delete/delete_erase.go
unit "delete: holds" $plan 's/^\tr.keepHolds\(\)//' ./$delete 'DeleteIsRefusedForAHeld|DeleteYieldsToAHold'
unit "delete: only what the plan listed" $plan 's/ \|\| r.confirmed && isTagOrManifest\(n\) && !r.isPlanned\(n\)//' ./$delete PushedSinceThePlan
unit "delete: a push since the plan" $plan 's/^\tr.keepPushedAgain\(\)//' ./$delete PushedSinceThePlan
unit "delete: an unreadable manifest names nothing" $plan 's/r.parts\[n\] \|\| n.Kind == graph.Everything/r.parts[n]/' ./$delete DeleteOfAnUnreadable
unit "delete: a name is no pattern" $delete/delete_naming.go 's/if layout.IsRepository\(text\)/if false/' ./$delete TakesOnlyThatName
unit "delete: images in use" $refusal 's/, r.refuseInUse\(\)//' ./$delete InUseNeedsTheFlag
unit "delete: limits.minAge" $refusal 's/ r.refuseYoung\(r.d.LeastAge\),//' ./$delete DeleteKeepsToTheTargetsLimits
unit "delete: caps" $refusal 's/r.opts.Caps.Check/policy.Caps{}.Check/' ./$delete DeleteKeepsToTheTargetsLimits
unit "delete: the margin of layers" $delete/delete.go 's/^\treturn r.cutoff\(\)/\treturn r.graph.Started/; s/^\tr.keepLayersWithinMargin\(\)//' ./$delete 'LayersKeepTheMinimumAge'
unit "delete: no journal, no deletion" $delete/delete.go 's/if err == nil \|\| r.d.Request.Now/if true/' ./$delete FullVolumeCanOnlyErase
unit "delete: no erasing of a shared image" $refusal 's/ r.refuseShared\(\),//' ./$delete SomethingUnnamedHasTheImage
unit "delete: other images in undo windows" $erase 's/blob.Keep\(cause\)/_ = cause/; s/ && r.neededBy\[n.Target\(\)\] == ""//' ./$delete ReachesIntoUndoWindows
unit "delete: manifests are erased last" $erase 's/keepEach\(wave, causeAwaitsLayers\)//' ./$delete ARepeatFinishesIt
unit "delete: a bucket's cache" $erase 's/c.StaleCopies\(\)/c.StaleCopies()[:0]/' ./$delete CacheHasDropped
unit "delete: a bucket's versions" $erase 's/if !keepsVersions\(r.d.store\)/if true/' ./$delete EraseFailsInABucketThatKeeps
bed "delete: limits.undoWindow" activities/registry/deletion.go 's/if r.Now && limits.UndoWindow > 0/if false/' ./e2e RegistryDeleteNeedsApproval
unit "delete: unnamed tags in undo windows" $erase 's/r.erasure.begun\[e\] && r.d.tops/r.d.tops/' ./$delete UnnamedTagIsSetAside
unit "delete: platforms in the registry" $refusal 's/!r.d.isImage\(n.Target\(\)\)/!r.d.tops[n.Target()]/' ./$delete HasAPlatform
unit "delete: platforms in undo windows" $erase 's/if r.d.isImage\(d\)/if r.d.tops[d]/' ./$delete HasAPlatform
unit "delete: a repeat by a tag that has moved" $refusal 's/r.refuseMovedTag\(\), //' ./$delete RepeatOfAnErasure
unit "delete: a held image without links" $refusal 's/range r.aside.holds/range r.aside.holds[:0]/' ./$delete LeavesAHeldImage
unit "delete: a held image's quarantine" $erase 's/range r.aside.holds/range r.aside.holds[:0]/' ./$delete LeavesAHeldImage
unit "delete: a shell's pattern" $delete/delete_naming.go 's/DeletedRepos\(text\)/DeletedRepos(".*")/' ./$delete ShellsPattern
