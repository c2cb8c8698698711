# shellcheck shell=bash
bed "job: waiting for a writer" kube/stop/certify.go 's/case len\(writers\) > 0:/case false:/' ./e2e JobWaitsForAForceDeletedWriter
unit "job after: the proof" activities/takeover.go 's/op.PodUID != "" && op.Termination == nil/false/' ./workflows JobAfterNeedsProof
unit "job after: closing before the predecessor ends" activities/takeover.go 's/err := j.target.Close\(ctx\)/err := ctx.Err()/' ./workflows JobAfterAChain
unit "job after: the question of a Job that never ran" activities/job/target.go 's/return leftBehind\(op\)/return ""/' ./workflows JobAfterAChain
unit "job after: no failure is safe" activities/job/after.go '/FailureIsSafe = false/d' ./workflows JobAfterAChain
unit "job after: the first replica counts" kube/stop/stop.go 's/if !inherited \{/if !inherited || true {/' ./workflows JobAfterAChain
unit "job after: a person's answer stands" activities/takeover.go 's/return earlier, checkWaiting.*/return earlier, nil/' ./workflows JobAfterYields
unit "job after: the locks go back" activities/restore.go 's/a.giveBack\(ctx, op\)/ctx.Err()/' ./workflows JobAfterThatEndsBefore
