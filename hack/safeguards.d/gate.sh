# shellcheck shell=bash
unit "gate: only an accepted request is a use" internal/gate/gate.go 's/; accepted\(status\)/; true/' ./internal/gate OnlyARequestThatTheRegistryAccepts
unit "gate: the bound on buffered manifests" internal/gate/buffer.go 's/p.used > maxBuffered/false/' ./internal/gate StalledManifestUploads
unit "gate: the bound on locks" internal/claim/claim.go 's/>= maxLocks/>= 10*maxLocks/' ./internal/gate LargeIndexIsProtected
unit "gate: a large claim that outlasts the minimum age" internal/claim/collector.go 's/case c.file != nil:/case false:/' ./internal/gate LargeIndexIsProtected
unit "gate: claiming ends with the request" internal/claim/bulk.go 's/err := ctx.Err\(\)/err := error(nil)/' ./internal/claim ClaimOnManyNames
unit "gate: closing connections when memory is short" internal/gate/server/server.go 's/cfg.MemoryLimit > 0/false/' ./internal/gate/server ConnectionsAreClosed
unit "gate: a large claim waits for a removal" internal/claim/bulk.go 's/!removing \{/removing || true {/' ./internal/claim ClaimOnManyNamesWaits
unit "gate: a refusal names no path" internal/gate/refusal.go 's/\+ why.message/+ why.message + cause.Error()/' ./internal/gate GateThatCannotClaim
unit "gate: a plan that was lost with the log" activities/verdict.go 's/proof.LogLost == ""/true/' ./activities PlanThatWasLost
bed "gate: the offer of a collected layer" internal/gate/stale.go 's/if g.lacks\(/if false \&\& g.lacks(/' ./internal/gate DescriptorCacheTakesCollected
bed "gate: the mount of a collected layer" internal/gate/stale.go 's/query.Del\("mount"\)//' ./internal/gate DescriptorCacheTakesCollected
bed "gate: a manifest without its layers" internal/gate/stale.go 's/if blob.External/if true/' ./internal/gate DescriptorCacheTakesCollected
bed "gate: a manifest that was not stored" internal/gate/stale.go 's/case put != nil \&\& response/case false \&\& response/' ./internal/gate DescriptorCacheTakesCollected
bed "gate: pulls are known on a full volume" internal/registry/pulls/pulls.go 's/!since.IsZero\(\)/false/' ./internal/gate GateOnAFullVolume
