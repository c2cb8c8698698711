# shellcheck shell=bash
bed "job: waiting for a writer" kube/stop/certify.go 's/case len\(writers\) > 0:/case false:/' ./e2e JobWaitsForAForceDeletedWriter
