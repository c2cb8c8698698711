# shellcheck shell=bash
retention=internal/registry
unit "retention: a pull by digest" $retention/graph/builder.go 's/repo.sharePulls\(\)//' ./$retention PullByDigestIsAUse
unit "retention: a pull during the run" $retention/filesystem/remove.go 's/image != nil/false/' ./$retention PullByDigestDuring
unit "retention: the newest pushes" $retention/retention.go 's/if !p.pullThrough \{/if false {/' ./$retention ScannerCannotDisplace
unit "retention: a scanner and --free" $retention/ranking_room.go 's/c.rank = max\(c.rank, latest\[near\]\)//' ./$retention ScannerDoesNotDecide
unit "retention: keepLast counts images" $retention/ranking.go 's/c.keep.each\(where\(r.images\[tag.Link\(\)\], c.competes\), cause\)/c.keep(tag, cause)/' ./$retention KeepLastCountsImages
unit "retention: signatures stored apart" $retention/graph/subject.go 's/subject == n \{/subject == n || subject.Repo != n.Repo {/' ./$retention SignaturesStoredApart
unit "retention: signatures of unseen images" $retention/rules.go 's/!tag.IsStray\(\)/true/' ./$retention UnseenImage
unit "retention: a tag that a full disk cut short" $retention/filesystem/tag.go 's/return finished > t.crashes/return len(t.history) > t.crashes/' ./$retention NeverGotItsLink
unit "retention: check's remedy" $retention/verify.go 's/f.kind = wrong.kind/f.kind = missing/' ./$retention RemedyThatWorks
unit "retention: a slow mirror" $retention/burst.go 's/gap <= mirrorGap/false/' ./$retention MirroredTags
unit "retention: the model notices pulls that are lost" $retention/graph/builder.go 's/repo.sharePulls\(\)//' ./$retention RandomHistory
