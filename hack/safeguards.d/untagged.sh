# shellcheck shell=bash
collector=internal/registry
unit "untagged: no rule and no yes" $collector/untagged.go 's/case p.room == nil && !p.opts.Confirmed:/case false:/' ./$collector UntaggedImageStays
unit "untagged: pulled without its tag" $collector/untagged.go 's/case image.pulled:/case false:/' ./$collector YesSparesAnImage
unit "untagged: a yes covers only its plan" $collector/untagged.go 's/if p.opts.Confirmed && !p.approves/if false \&\& !p.approves/' ./$collector YesCoversOnly
unit "untagged: periods wait for known pulls" $collector/withheld.go 's/if period == 0 \|\|/if true ||/' ./$collector PeriodsWait
unit "window: rules get one by default" $collector/window.go 's/case !p.opts.DefaultWindow \|\|/case true ||/' ./$collector UndoneByDefault
unit "window: only default ones give way" $collector/window.go 's/return j.Default \}/return true }/' ./$collector NeverGivesWay
unit "window: a dry run predicts a full volume" $collector/window.go 's/full != nil \{/full != nil \&\& false {/' ./$collector WindowDoesNotFit
unit "window: set-aside bytes are not free" $collector/room.go 's/case purged >= r.GoalBytes:/case purged+r.AsideBytes >= r.GoalBytes:/' ./$collector SetAsideBytesFree
unit "window: --free stops where it frees nothing" $collector/unfreed.go 's/if p.room == nil \|\|/if true ||/' ./$collector WhereThatFreesNothing
unit "window: the note of a canceled run" $collector/report.go 's/return n.Cause == causeCanceled/return false/' ./$collector CanceledCollection
unit "window: one that frees nothing still holds its blobs" $collector/window.go '/p.hold\(passed/d' ./$collector CannotGiveWay
unit "untagged: a stamp that was renewed during the run" $collector/filesystem/stamps.go 's/ && s.scanned.Started.Sub\(info.ModTime\(\)\) > stamp.Lifetime/ \&\& info.Size() < int64(stamp.Lifetime)/' ./$collector/filesystem RenewedSinceTheScan
