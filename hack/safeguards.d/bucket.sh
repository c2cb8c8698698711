# shellcheck shell=bash
bucket=internal/registry/objectstore
unit "bucket: the collector reads claims after its notice" $bucket/sweep.go 's/err := s.claims.refresh\(ctx\); err != nil/false/; /if false \{/,+1s/return err/return nil/' ./$bucket JustBeforeTheNotice
unit "bucket: the gate reads notices after its claim" $bucket/claimer.go 's/^\tif r.err = c.write\(/\tearly, _ := c.notices.standing(c.ctx)\n&/; s/r.err = c.notices.standing\(c.ctx\);/r.err = early, nil;/' ./$bucket ClaimIsOnItsWay
unit "bucket: a request waits for a notice" $bucket/notices.go 's/time.Now\(\); !n.ended.Load\(\);/time.Now(); false;/' ./$bucket WaitsForTheNotice
unit "bucket: a slow HEAD is asked again" $bucket/guard.go 's/ \|\| l.round.listed.Sub\(sent\) >= linger//' ./$bucket ClaimWasSlow
unit "bucket: a notice lingers" $bucket/sweep.go 's/if !s.alone \{/if false {/' ./$bucket ClaimWasSlow
unit "bucket: a claim counts for the whole run" $bucket/sweep.go 's/last\(\) >= s.cutoff.UnixNano/last() >= s.now().UnixNano/' ./$bucket WholeRun
unit "bucket: a write that outlived its claim" $bucket/request.go 's/return r.claimer.live\(cleared\)/return len(cleared) >= 0/' ./$bucket SlowWrite/refused
unit "bucket: a delete that may land late" $bucket/sweep.go 's/if p.Unclear.Load\(\) \{/if false {/' ./$bucket MayLandLate
unit "bucket: deletes are signed with the notice's time" $bucket/s3/signer.go 's/at = p.Signed.Add\(-time.Second\)/at = at.Add(p.Signed.Sub(at).Truncate(time.Minute))/' ./$bucket/s3 PermitsTime
unit "bucket: a brief permit is tried" $bucket/probe.go 's/c.brief.Store\(presigned == nil\)/c.brief.Store(true)/' ./$bucket GetsLongNotices
unit "bucket: only a brief permit has a brief notice" $bucket/notices.go 's/if p.Life == briefAdmission/if p != nil/' ./$bucket UnderALongNotice
unit "bucket: any other notice stands for 20 minutes" $bucket/notices.go 's/return noticeLife/return briefLife/' ./$bucket NoticeOfTheLastRelease
unit "bucket: a gate's summary stands beside its claims" $bucket/summarizer.go 's/>= mergeGrace/>= 0/' ./$bucket GateDeletesOnly
unit "bucket: a slow listing of claims is repeated" $bucket/claims.go 's/if slow \|\| merged/if slow \&\& false || merged/' ./$bucket AListingMisses
unit "bucket: claims are listed twice" $bucket/claims.go 's/enough = 40, 2/enough = 40, 1/' ./$bucket AListingMisses
unit "bucket: a gate's summary sorts last" $bucket/summarizer.go '/s.generation\+\+/d' ./$bucket GateDeletesOnly
unit "bucket: a gate's summary is written first" $bucket/summarizer.go 's/s.merged\)\); err != nil/s.merged)); err != nil \&\& false/' ./$bucket CannotWriteItsSummary
unit "bucket: a gate keeps its finished summary" $bucket/summarizer.go 's/s.summary, s.merged, s.began = "", /s.merged, s.began = /' ./$bucket LosesNoPull
unit "bucket: servers: only known ones list completely" $bucket/s3/client.go 's/d.sawComplete && !d.sawOther/d.sawComplete || d.sawOther/' ./$bucket/s3 CountAsComplete
unit "bucket: the result of each key" $bucket/sweep.go 's/cmp.Or\(r.err, failures\[name\]\)/cmp.Or(r.err, failures[name+"?"])/' ./$bucket KeyThatIsNotDeleted
unit "bucket: a tag's history goes first" $bucket/sweep.go 's/= append\(r.first, r.last...\), \[\]string\{dir \+ "\/" \+ layout.CurrentLink\}/= nil, append(r.first, dir+"\/"+layout.CurrentLink)/' ./$bucket WhereverARunStops
unit "bucket: an empty answer is no listing" $bucket/s3/list.go '/if out.IsTruncated == nil/,+1s/errIncomplete/nil/' ./$bucket ListingThatFails
unit "bucket: a claim that was merged away" $bucket/claims.go 's/merged.Store\(true\)//' ./$bucket MergedAway
unit "bucket: a claim that is not understood" $bucket/claims.go 's/return unreadableClaim\{c.Path\(o.name\)\}/return nil/' ./$bucket ClaimThatIsNotUnderstood
unit "bucket: the blob behind a SHA-512" $bucket/request.go 's/return r.secure\(ctx, targets\)/return r.secure(ctx, targets[:0])/' ./$bucket BehindASHA512
unit "bucket: the bucket's clock" $bucket/s3/client.go 's/d.date.IsZero\(\) \|\| ahead/true || ahead/' ./$bucket BucketsClock
unit "bucket: the same answer as a filesystem" $bucket/tag.go 's/t.current == nil && t.hadLink\(\)/false/' ./internal/registry 'DamageKeepsAll/a_missing_tag_link'
unit "bucket: servers: late deletes are tried" $bucket/probe.go 's/case s.vouched:/case true:/' ./$bucket RefusesLateDeletes
unit "bucket: servers: the URL is not printed" $bucket/s3/errors.go 's/signedQuery.ReplaceAllString\(e.describe\(\), "..."\)/e.describe()/' ./$bucket NeverPrinted
unit "bucket: servers: Accept-Encoding is not signed" $bucket/s3/signer.go 's/"Accept-Encoding", //' ./$bucket AsksForCompression
unit "bucket: servers: one checksum" $bucket/s3/signer.go '/X-Amz-Checksum-Crc32/d' ./$bucket AsksForCompression
unit "bucket: servers: versions are not freed" internal/registry/versions.go 's/if !keepsVersions\(s\)/if true/' ./$bucket 'Versions'
unit "bucket: servers: multipart uploads by key" $bucket/multipart.go 's/each\(ctx, len\(omitted\),/each(ctx, 0,/' ./$bucket ListedOnlyByKey
bed "bucket: a closed terminal" cmd/drydock/internal/cli/signals.go 's/if !signal.Ignored\(syscall.SIGHUP\)/if false/' ./$bucket TerminalIsClosed
