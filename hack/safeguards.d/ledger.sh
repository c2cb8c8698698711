# shellcheck shell=bash
unit "ledger: a list that has gone" internal/ledger/collection.go 's/c.kept != nil/false/' ./activities ListsOfDryRunsGo
bed "ledger: admission while it is full" activities/full.go 's/!ledger.IsFull\(failure\) \|\| a/true || a/' ./workflows FullLedgerNeverKeeps
unit "platforms: Azure's hashed volume" kube/identity.go 's/azure := .*/azure := false/' ./kube AzuresTokenUnderAHashedName
unit "ledger: a plan with part of its list" internal/ledger/lists.go 's/stored < int64/false \&\& stored < int64/' ./activities/registry LostPartOfItsList
unit "approval: a requester's plan of another request" activities/registry/plan.go 's/reflect.DeepEqual\(r, d.request\)/reflect.DeepEqual(r, r)/' ./activities/registry ApproversAreShown
unit "approval: a requester's plan of other settings" activities/registry/plan.go 's/sameSettings := .*/sameSettings := true/' ./activities/registry ApproversAreShown
unit "approval: a requester's old plan" activities/registry/plan.go 's/fresh := .*/fresh := true/' ./activities/registry ApproversAreShown
unit "approval: a requester's plan binds manifests" activities/registry/plan.go 's/ \|\| plan.spec.Approvable != "" && !options.DryRun//' ./activities/registry BoundToAllThat
