# shellcheck shell=bash
unit "nodes: a rejected pod may have run" kube/termination.go 's/Ran: true, ExitCode: -1, Reason: status.Message/Reason: status.Message/' ./kube OnlyTheKubelet
unit "nodes: a lost container may still run" kube/termination.go 's/\(assumed && /(assumed \&\& false \&\& /' ./kube OnlyTheKubelet
unit "nodes: a gate on a silent node" kube/nodes.go 's/if !since.IsZero\(\)/if false \&\& since.IsZero()/' ./kube/registry/sidecar GateOnALostNode
unit "nodes: a writer on a silent node" kube/stop/stop.go 's/if s.mustEnd\(pod\) && /if false \&\& /' ./kube/stop WriterIsOnASilentNode
bed "nodes: a silent worker's transaction" internal/ledger/ledger.go 's/tx.Name\(\) == "postgres"/false/' ./internal/ledger FallsSilent
