# shellcheck shell=bash
unit "protocol: the fence" kube/fence.go 's/last > epoch/last > epoch \&\& false/' ./workflows .
unit "protocol: the compare-and-swap" internal/ledger/protocol.go "s/\[\]Phase\{Active\}(, \"pod_uid = ''\")/unfinished\1/" ./workflows .
unit "protocol: the scheduling gate" kube/job.go '/spec.SchedulingGates = /d' ./workflows .
unit "protocol: the finalizer" kube/job.go '/Finalizers: +\[\]string/d' ./workflows .
unit "protocol: the second verify" activities/steps.go '/^func \(a \*Activities\) grant/,$ s/pod, err := j.verify\(ctx\)/pods, err := j.cluster.Pods(ctx, j.Scope()); if err != nil { return err }; if len(pods) == 0 { return errRevoked }; pod := \&pods[0]/' ./workflows .
unit "protocol: the second certify" activities/steps.go '/^func \(a \*Activities\) grant/,$ s/err := j.certify\(ctx\)/err := ctx.Err()/' ./workflows .
unit "protocol: the proof of termination" activities/restore.go 's/if j.PodUID != "" && j.Termination == nil/if false/' ./workflows .
unit "protocol: the storage check" activities/objection.go 's/if !j.mayHaveRun\(\)/if true/' ./workflows EveryFault/claim
unit "protocol: resolve answers only what was shown" activities/objection.go 's/resolution != nil && slices.Contains.*/resolution != nil/' ./workflows ResolveDoesNotAnswer
unit "protocol: every objection is shown" activities/objection.go 's/return question\(found\)/return question(found[:1])/' ./workflows OneQuestionShows
unit "protocol: what --assume-stopped answers" activities/direct.go 's/noProof \+ ","/noProof + ",half-done,"/' ./workflows DirectRecoveryAssumes
unit "protocol: the deadline from drain to grant" activities/deadline.go 's/time.Now\(\).Before\(deadline\)/true/' ./workflows StepThatKeepsFailing
unit "protocol: the end of the start time-out" kube/pods.go 's/hasRun := /hasRun := false \&\& /' ./workflows StartTimeoutIsOver
unit "protocol: a missing permission stops nothing" activities/await.go '/^func stopsExecutor/ s/\{.*\}/{ return Final(err) }/' ./workflows ExecutorIsUnknownWhile
unit "protocol: the workload's SELinux level" activities/job.go 's/recorded.SELinuxLevel/""/' ./workflows ExecutorDoesNotRelabel
unit "protocol: a reader's read-only volume source" kube/job.go '/markReadOnlyClaims/d' ./workflows ExecutorDoesNotRelabel
