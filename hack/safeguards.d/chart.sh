# shellcheck shell=bash
bed "cluster: the comparison" cmd/drydock/internal/cli/cluster.go 's/err == nil && workers.ID == id:/err == nil \&\& id != "":/' ./e2e CommandActsOnTheCluster
bed "cluster: its name in a question" cmd/drydock/internal/cli/output.go 's/cluster != "" \{/cluster == "-" {/' ./e2e CommandActsOnTheCluster
bed "cluster: the worker's context" worker/worker.go 's/len\(cluster.Contexts\) > 1/false/' ./e2e CommandActsOnTheCluster
unit "alerts: a failed dry run" worker/metrics.go 's/case op.DryRun\(\), /case /' ./worker OnlyARealOperation
bed "alerts: a refused run" activities/scheduled.go 's/return op.Status, nil/return nil, nil/' ./e2e DoctorAndMetrics
bed "doctor: a full volume" activities/space.go 's/space.FreeBytes < min/0 > min/' ./e2e DoctorReportsAFullVolume
