# shellcheck shell=bash
unit "gate: only an accepted request is a use" internal/registry/gate/gate.go 's/; accepted\(status\)/; true/' ./internal/registry/gate OnlyARequestThatTheRegistryAccepts
unit "gate: the bound on buffered manifests" internal/registry/gate/buffer.go 's/p.used > maxBuffered/false/' ./internal/registry/gate StalledManifestUploads
unit "gate: the bound on locks" internal/claim/claim.go 's/>= maxLocks/>= 10*maxLocks/' ./internal/registry/gate LargeIndexIsProtected
unit "gate: a large claim that outlasts the minimum age" internal/claim/collector.go 's/case c.file != nil:/case false:/' ./internal/registry/gate LargeIndexIsProtected
unit "gate: claiming ends with the request" internal/claim/bulk.go 's/err := ctx.Err\(\)/err := error(nil)/' ./internal/claim ClaimOnManyNames
unit "gate: closing connections when memory is short" internal/registry/gate/server/server.go 's/cfg.MemoryLimit > 0/false/' ./internal/registry/gate/server ConnectionsAreClosed
unit "gate: a large claim waits for a removal" internal/claim/bulk.go 's/!removing \{/removing || true {/' ./internal/claim ClaimOnManyNamesWaits
unit "gate: a refusal names no path" internal/registry/gate/refusal.go 's/\+ why.message/+ why.message + cause.Error()/' ./internal/registry/gate GateThatCannotClaim
unit "gate: a plan that was lost with the log" activities/verdict.go 's/proof.LogLost == ""/true/' ./activities PlanThatWasLost
bed "gate: the offer of a collected layer" internal/registry/gate/stale.go 's/if g.lacks\(/if false \&\& g.lacks(/' ./internal/registry/gate DescriptorCacheTakesCollected
bed "gate: the mount of a collected layer" internal/registry/gate/stale.go 's/query.Del\("mount"\)//' ./internal/registry/gate DescriptorCacheTakesCollected
bed "gate: a manifest without its layers" internal/registry/gate/stale.go 's/if blob.External/if true/' ./internal/registry/gate DescriptorCacheTakesCollected
bed "gate: a manifest that was not stored" internal/registry/gate/stale.go 's/case put != nil \&\& response/case false \&\& response/' ./internal/registry/gate DescriptorCacheTakesCollected
bed "gate: pulls are known on a full volume" internal/registry/pulls/pulls.go 's/!since.IsZero\(\)/false/' ./internal/registry/gate GateOnAFullVolume
