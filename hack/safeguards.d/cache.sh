# shellcheck shell=bash
bed "cache: the fingerprint" internal/cache/choose.go 's/case live.Fingerprint != planned.Fingerprint/case false/' ./e2e CacheScanIsSaved
unit "cache: the builder's SELinux level" activities/cache/pod.go 's/if mountsCache &&/if false \&\& mountsCache \&\&/' ./activities/cache SELinux
unit "trim: only files named by a hash" internal/cache/data.go 's/return len\(hash\) >= shortestHash/return true || len(hash) >= shortestHash/' ./internal/cache TrimTakesOnlyOld
unit "trim: the fuzz corpus" internal/cache/data.go 's/name == "fuzz" \|\| //' ./internal/cache TrimTakesOnlyOld
unit "trim: hard links" internal/cache/data.go 's/i.links == 1/true/' ./internal/cache TrimTakesOnlyOld
unit "trim: the last day" internal/cache/trim.go 's/trimFloor = 24/trimFloor = 0/' ./internal/cache TrimSpares
unit "trim: Go's hourly mark" internal/cache/trim.go 's/markInterval = time.Hour/markInterval = 0/' ./internal/cache TrimSpares
unit "trim: files that came after the plan" internal/cache/trim.go 's/limit.ScannedAt = seen.ScannedAt//' ./internal/cache TrimOfAPlan
unit "trim: the plan's totals" internal/cache/sweep.go 's/if s.removed.Files.files > .*/if false {/' ./internal/cache TrimOfAPlan
unit "trim: a file is checked again" internal/cache/sweep.go 's/ \|\| !s.allows\(c.name, p\)//' ./internal/cache TrimKeepsWhatIsUsedMeanwhile
unit "trim: Go's outputs go last" internal/cache/sweep.go 's/output := isGoOutput/output := false \&\& isGoOutput/' ./internal/cache TrimRemovesGosIndex
unit "trim: a marked output is put back" internal/cache/sweep.go 's/ok && after.used == before.used/ok || after.used == 0/' ./internal/cache TrimPutsBack
unit "trim: daemons and mounts" internal/cache/trim.go 's/case live.Refusal != "":/case false:/' ./internal/cache TrimLeavesAlone
unit "trim: Git's objects" internal/cache/data.go 's/name == "objects" \|\| //' ./internal/cache TrimTakesOnlyOld
