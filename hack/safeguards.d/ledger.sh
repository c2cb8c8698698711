# shellcheck shell=bash
unit "ledger: a list that has gone" internal/ledger/collection.go 's/c.kept != nil/false/' ./activities ListsOfDryRunsGo
bed "ledger: admission while it is full" activities/full.go 's/!ledger.IsFull\(failure\) \|\| a/true || a/' ./workflows FullLedgerNeverKeeps
unit "platforms: Azure's hashed volume" kube/identity.go 's/azure := .*/azure := false/' ./kube AzuresTokenUnderAHashedName
unit "ledger: a plan with part of its list" internal/ledger/lists.go 's/stored < int64/false \&\& stored < int64/' ./activities/registry LostPartOfItsList
unit "approval: a requester's plan of another request" activities/registry/plan.go 's/reflect.DeepEqual\(r, d.request\)/reflect.DeepEqual(r, r)/' ./activities/registry ApproversAreShown
unit "approval: a requester's plan of other settings" activities/registry/plan.go 's/sameSettings := .*/sameSettings := true/' ./activities/registry ApproversAreShown
unit "approval: a requester's old plan" activities/registry/plan.go 's/fresh := .*/fresh := true/' ./activities/registry ApproversAreShown
unit "approval: a requester's plan binds manifests" activities/registry/plan.go 's/ \|\| plan.spec.Approvable != "" && !options.DryRun//' ./activities/registry BoundToAllThat
unit "lists: a plan that is too long" internal/longlist/longlist.go 's/if !l.Cut/if true/' ./internal/longlist TooLongIsRefused
unit "lists: a long result is written twice" internal/executor/log.go 's/bytes > repeatAbove/bytes < 0/' ./internal/executor SurvivesARotation
unit "lists: a log must match its receipt" internal/executor/transcript.go 's/sum != receipt.SHA256/sum == ""/' ./internal/executor ReceiptVouches
unit "lists: each part of an input is verified" kube/input.go 's/for _, part := range parts \{/for _, part := range parts[:0] {/' ./kube EveryPartOfAnInput
unit "lists: two inputs do not mix" kube/input.go 's/sum\[:8\]/sum[:0]/' ./kube DoNotMixTheirParts
unit "lists: what was followed of a log is kept" internal/executor/transcript.go '/t.keep\(l, false\)/d' ./internal/executor SurvivesARotation
