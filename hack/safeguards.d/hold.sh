# shellcheck shell=bash
hold=internal/registry
unit "hold: a collection keeps what is held" $hold/mark.go '/p.keepHolds\(\)/d' ./$hold 'HeldImage|HoldBindsAConfirmed'
unit "hold: the blobs of an image without links" $hold/hold_mark.go '/keepEach\(p.blobsOf\(j\), cause\)/d' ./$hold HoldKeepsTheBlobs
unit "hold: an unreadable hold fails a run" $hold/hold_mark.go 's/case id != "":/case id == "-":/' ./$hold HoldThatCannotBeRead
unit "hold: so does an unreadable directory" $hold/hold_mark.go 's/case path == journal.Dir /case path == "" /' ./$hold HoldsThatCannotBeListed
unit "hold: a running collection on a disk" $hold/filesystem/holder.go 's/c.Add\(ctx, dirs\.\.\.\)/c.Add(ctx)/' ./$hold HoldBindsACollectionThatIsRunning
unit "hold: a running collection in a bucket" $hold/objectstore/holder.go 's/idOf\(dir\)/idOf(dir + "x")/' ./$hold HoldBindsACollection
unit "hold: a collection that has read the holds" $hold/objectstore/holder.go 's/idOf\(dir\)/idOf(dir + "x")/' ./$hold HasReadTheHolds
unit "hold: a collection that came first" $hold/hold.go 's/if gone\[slices.Index\(parts, image\)\]/if false/' ./$hold HoldThatComesTooLate
unit "hold: a release ends only what was shown" $hold/hold_release.go 's/len\(opts.Records\) > 0/false/' ./$hold HoldCanOnlyBeExtended
unit "hold: an undo leaves the hold" $hold/undo.go 's/, p.back.Hold != nil:/:/' ./$hold HoldKeepsTheBlobs
unit "hold: an older collector cannot read it" $hold/journal/hold.go 's/HoldFormat = 2/HoldFormat = 1/' ./$hold HoldOfFormat2
unit "hold: other containers are still writers" kube/volume/hold.go 's/return isExecutor \&\& .*/return isExecutor/' ./kube/volume ExecutorsOfHolds
unit "hold: a collection on another node" $hold/hold_mark.go '/p.keepHeld\(placed\)/d' ./$hold CannotSeeItsClaim
unit "hold: unreadable during a run" $hold/hold_mark.go 's/cmp.Or\(ctx.Err\(\), failure\)/cmp.Or(ctx.Err())/' ./$hold BecomesUnreadable
