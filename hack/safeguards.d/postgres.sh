# shellcheck shell=bash
bed "postgres: Patroni's pause" activities/postgres/restore.go 's/err := r.pause\(ctx\)/err := ctx.Err()/' ./e2e PostgresRestoreOfAPatroniCluster
bed "postgres: the standbys' old data" activities/postgres/finding.go 's/f.data == api.PostgresRestored && stale != ""/false/' ./e2e PostgresStandbyWithTheOldData
bed "postgres: a clone's archiving" internal/postgres/recover.go 's/if clone \{/if false {/; s/r.Clone \|\| r.Drill/false/' ./e2e PostgresDrillAndClone
bed "postgres: the repository host's owner" activities/postgres/host.go 's/kube.OwnedBy\(object, owner\)/true/' ./e2e PostgresRepositoryHost
