# shellcheck shell=bash
unit "protocol: the fence" kube/fence.go 's/last > epoch/last > epoch \&\& false/' ./workflows .
unit "protocol: the compare-and-swap" internal/ledger/protocol.go "s/\[\]Phase\{Active\}(, \"pod_uid = ''\")/unfinished\1/" ./workflows .
unit "protocol: the scheduling gate" kube/job.go '/spec.SchedulingGates = /d' ./workflows .
unit "protocol: the finalizer" kube/job.go '/Finalizers: +\[\]string/d' ./workflows .
unit "protocol: the second verify" activities/steps.go '/^func \(a \*Activities\) Grant/,$ s/pod, err := j.verify\(ctx\)/pods, err := j.cluster.Pods(ctx, j.Scope()); if err != nil { return err }; if len(pods) == 0 { return errRevoked }; pod := \&pods[0]/' ./workflows .
unit "protocol: the second certify" activities/steps.go '/^func \(a \*Activities\) Grant/,$ s/err := j.certify\(ctx\)/err := ctx.Err()/' ./workflows .
unit "protocol: the proof of termination" activities/restore.go 's/if j.PodUID != "" && j.Termination == nil/if false/' ./workflows .
unit "protocol: the storage check" activities/restore.go 's/if j.Plan.ReadOnly \|\| j.Resolution != nil \|\| /if true || /' ./workflows .
