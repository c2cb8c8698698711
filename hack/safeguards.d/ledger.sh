# shellcheck shell=bash
unit "ledger: a list that has gone" internal/ledger/collection.go 's/c.kept != nil/false/' ./activities ListsOfDryRunsGo
bed "ledger: admission while it is full" activities/full.go 's/!ledger.IsFull\(failure\) \|\| a/true || a/' ./workflows FullLedgerNeverKeeps
unit "platforms: Azure's hashed volume" kube/identity.go 's/azure := .*/azure := false/' ./kube AzuresTokenUnderAHashedName
