# shellcheck shell=bash
unit "gate: only an accepted request is a use" internal/gate/gate.go 's/if accepted\(status\)/if true/' ./internal/gate OnlyARequestThatTheRegistryAccepts
unit "gate: the bound on buffered manifests" internal/gate/buffer.go 's/p.used > maxBuffered/false/' ./internal/gate StalledManifestUploads
unit "gate: the bound on locks" internal/claim/claim.go 's/>= maxLocks/>= 10*maxLocks/' ./internal/gate LargeIndexIsProtected
unit "gate: a large claim that outlasts the minimum age" internal/claim/collector.go 's/case c.file != nil:/case false:/' ./internal/gate LargeIndexIsProtected
unit "gate: claiming ends with the request" internal/claim/bulk.go 's/err := ctx.Err\(\)/err := error(nil)/' ./internal/claim ClaimOnManyNames
unit "gate: closing connections when memory is short" internal/gate/server/server.go 's/cfg.MemoryLimit > 0/false/' ./internal/gate/server ConnectionsAreClosed
unit "gate: a large claim waits for a removal" internal/claim/bulk.go 's/!removing \{/removing || true {/' ./internal/claim ClaimOnManyNamesWaits
