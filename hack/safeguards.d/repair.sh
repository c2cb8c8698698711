# shellcheck shell=bash
repair=internal/registry
unit "repair: a short read is no damage" $repair/store/mend.go 's/info.Size != read/info.Size < 0/' ./$repair RepairTakesNoReadError
unit "repair: a read error is no damage" $repair/repair_diagnose.go 's/case f.kind == unreadable:/case false:/' ./$repair RepairTakesNoReadError
unit "repair: a tag is not guessed" $repair/repair_prove.go 's/len\(history\) == 1/len(history) > 0/' ./$repair RepairRestoresATag
unit "repair: a foreign layer gets no link" $repair/repair_diagnose.go 's/if !blob.External \{/if true {/' ./$repair RepairLinksNothing
unit "repair: a link needs its blob" $repair/repair_mend.go 's/f.kind == missing && blob != nil/false \&\& blob != nil/' ./$repair RepairLinksNothing
unit "repair: a delete is not undone" $repair/repair_mend.go 's/return image == t.image/return image == t.image || true/' ./$repair RepairDoesNotUndo
unit "repair: only what was planned" $repair/repair_mend.go 's/r.opts.Plan == nil \|\|/true ||/' ./$repair RepairChangesOnly
unit "repair: the last copy stays" $repair/repair_mend.go 's/if !foreseen &&/if false \&\& !foreseen \&\&/' ./$repair RepairQuarantinesEvery
unit "repair: only verified bytes" $repair/filesystem/mend.go 's/store.Verified\(content, d\)/content/' ./$repair/filesystem PutBlobWritesOnly
unit "repair: the file that was read" $repair/filesystem/mend.go 's/if !sameContent/if false \&\& !sameContent/' ./$repair/filesystem QuarantineLeaves
unit "repair: the blob's lock" $repair/filesystem/mend.go 's/exclusively\(ctx, layout.Blob\(d\)/exclusively(ctx, data/' ./$repair/filesystem QuarantineWaits
unit "repair: the object that was read" $repair/objectstore/mend.go 's/if now.ETag != .*/if now.Size < 0 {/' ./$repair/objectstore QuarantineLeaves
unit "repair: a push is outwaited" $repair/objectstore/mend.go 's/outwaitGates\(ctx, names\)/outwaitGates(ctx, nil)/' ./$repair/objectstore QuarantineLeaves
unit "repair: a notice" $repair/objectstore/mend.go 's/encode\(names, /encode(nil, /' ./$repair/objectstore QuarantineHolds
unit "repair: the copy comes first" $repair/objectstore/mend.go 's/return s.upload\(ctx, quarantine.Path\(e.digest\), from\)/_ = s.upload(ctx, quarantine.Path(e.digest), from); return nil/' ./$repair/objectstore QuarantineDeletesNothing
unit "repair: only checked fields" $repair/repair_diagnose.go 's/always\(m.Plain\)/always(true)/' ./$repair RepairLinksOnly
unit "repair: no blob of an index" $repair/repair_diagnose.go 's/always\(false\)/always(true)/' ./$repair RepairLinksOnly
unit "repair: a child is checked" $repair/repair_diagnose.go 's/ && e.couldBePushed\(ctx, d\)//' ./$repair 'RepairLinksOnly|RepairGivesAChild'
unit "repair: a quarantined manifest is linked" $repair/repair_mend.go 's/^\tr.spareUnlinked\(\)//' ./$repair RepairKeepsTheLayers
unit "repair: a delete is outwaited" $repair/repair_mend.go 's/if tags == 0/if tags >= 0/' ./$repair RepairWaitsForADelete
unit "repair: a deleted tag is not healed" $repair/repair.go 's/^\tr.dropDeleted\(\)//' ./$repair RepairWarnsOfADelete
unit "repair: small files are read whole" $repair/store/mend.go 's/return content, checkLength.*/return content, nil/' ./$repair RepairTakesNoShortRead
unit "repair: only a finished history" $repair/repair_prove.go 's/&& finished/\&\& (finished || true)/' ./$repair RepairProvesNoTag
unit "repair: no login without TLS" $repair/source/source.go 's/if !from.cleartext/if false/' ./$repair/source LoginNeedsTLS
