# shellcheck shell=bash
bed "postgres: Patroni's pause" activities/postgres/restore.go 's/err := r.pause\(ctx\)/err := ctx.Err()/' ./e2e PostgresRestoreOfAPatroniCluster
bed "postgres: the standbys' old data" activities/postgres/finding.go 's/f.data == api.PostgresRestored && stale != ""/false/' ./e2e PostgresStandbyWithTheOldData
bed "postgres: a clone's archiving" internal/postgres/recover.go 's/if clone \{/if false {/; s/r.Clone \|\| r.Drill/false/' ./e2e PostgresDrillAndClone
bed "postgres: the repository host's owner" activities/postgres/host.go 's/kube.OwnedBy\(object, owner\)/true/' ./e2e PostgresRepositoryHost
unit "postgres: a cancel that meets the swap" workflows/postgres.go 's/return err == nil && seen.Terminated/return err != nil/' ./workflows PostgresCancelThatComesTooLate
unit "postgres: the timer after a failure" workflows/postgres.go 's/if swapped.Expiry != nil \{/if swapped.Expiry != nil \&\& verdict == nil {/' ./workflows PostgresFailureAfterTheSwap
unit "postgres: the wait for the members" activities/postgres/members.go 's/err = site.checkUp\(ctx, summary\(op\)\)/err = nil/' ./workflows PostgresRestoreFailsIfAMember
unit "postgres: the look at the members' servers" activities/postgres/members.go 's/if result.Err\(\) != nil \{/if false {/' ./workflows PostgresFailureAfterTheSwap
unit "postgres: an operator" activities/postgres/operator.go 's/if !managed \|\| c.OperatorPaused \{/if managed || !managed {/' ./activities/postgres UnderAnOperator
unit "postgres: members outside the StatefulSet" activities/postgres/patroni.go 's/err := s.checkOtherMembers\(ctx, state\)/err := ctx.Err()/' ./activities/postgres MembersOutside
unit "postgres: Patroni's store, by its variables" activities/postgres/patroni.go 's/name := s.otherStore\(\); name != ""/name := s.otherStore(); false/' ./activities/postgres ItsStateElsewhere
unit "postgres: the repository host's read-only claim" activities/postgres/host.go '/ReadOnly = true/d' ./activities/postgres SELinux
unit "postgres: the repository's SELinux level" activities/postgres/job.go 's/if j.BackupsLevel == "" \{/if true {/' ./activities/postgres SELinux
bed "postgres: Patroni's store, by its file" internal/postgres/patroni.go 's/return err == nil$/return err == nil \&\& false/' ./internal/postgres PatroniThatKubernetesDoesNotKnow
bed "postgres: Patroni's store, by its command line" internal/postgres/patroni.go 's/case startedByPatroni.*/case false:/' ./internal/postgres NoDynamicConfiguration
bed "postgres: the rehearsal before an overwrite" internal/postgres/restore.go 's/err := r.rehearse\(ctx\)/err := ctx.Err()/' ./internal/postgres WithoutRoom
bed "postgres: the WAL behind a link" internal/postgres/link.go 's/v.wal.dir = dir/_ = dir/' ./internal/postgres LinkedWALIsRestored
bed "postgres: the old data's WAL" internal/postgres/link.go 's/s.copyEntries\(s.wal.dir, next\)/nil/' ./internal/postgres LinkedWALOfAStandby
bed "postgres: a foreign timeline in the archive" internal/postgres/backrest.go 's/"--type=default", "--target-timeline=current"/"--type=none"/' ./internal/postgres NewerBackrest
bed "postgres: a limit that was raised" internal/postgres/recover.go 's/!l.raise\(s.said\(\).exhausted, reached\)/reached != nil/' ./internal/postgres RecoversPastSettings/18
unit "postgres: a key in the target's env" activities/postgres/config.go 's/&& !keyFile/\&\& !keyFile \&\& false/' ./activities/postgres PostgresTargetThatIsWrongInItself
bed "postgres: a clone's subscriptions" internal/postgres/clone.go 's/subenabled = false, subslotname = NULL/subenabled = subenabled/' ./internal/postgres ReplicationSlotAlone
bed "postgres: the WAL that is not archived" internal/postgres/check.go 's/if r.ReplaysUnarchived\(\) \{/if false {/' ./internal/postgres KeepsCommitsThatAreNotArchived
bed "postgres: the archiving of replayed WAL" internal/postgres/restore.go 's/, r.queueUnarchived\(s.content\(\)\)//' ./internal/postgres ReplayedAndThenArchived
bed "postgres: a drill's look at the live database" internal/postgres/restore.go 's/, r.checkCurrent\(ctx\)//' ./internal/postgres DoesNotLeadToTheLiveDatabase
bed "postgres: large WAL segments" internal/postgres/recover.go 's/2\*r.catalog.size>>20/80/' ./internal/postgres AnySegmentSize/anywhere
unit "postgres: pgBackRest's secure options" activities/postgres/config.go 's/\|PASSPHRASE//' ./activities/postgres SecretIsNeverALiteral
unit "postgres: a full ledger before the standbys" activities/full.go 's/Lookup\(j.Workflow\).WorkFollows/false/' ./activities WhileWorkFollows
unit "postgres: parts that were scheduled without a step" activities/postgres/activities.go 's/if step == ""/if false/' ./workflows ScheduledWithoutAStep
unit "postgres undo: the timer after a failed undo" workflows/postgres.go 's/err != nil \|\| wanted/err != nil/' ./workflows PostgresTimerKeeps
unit "postgres undo: the timer during an undo" activities/postgres/undo.go 's/op.Status == nil \|\| undoneBy/undoneBy/' ./workflows PostgresTimerWaits
unit "postgres undo: a second undo" activities/postgres/undo.go 's/if !o.Finish && /if false \&\& /' ./workflows PostgresUndoPutsBack
unit "postgres undo: the look at the archive" activities/postgres/members.go 's/summary\(op\).Backup != ""/false/' ./workflows PostgresUndoFailsUnless
unit "postgres undo: standbys with the replaced data" activities/postgres/restore.go 's/if f.alone\(\) \{/if false {/' ./activities/postgres UndoNeverStarts
bed "postgres undo: a timeline of its own" internal/postgres/branch.go 's/taken = append\(taken, historyName\(timeline\)\)/_ = timeline/' ./internal/postgres UndoContinues/archived
bed "postgres undo: WAL that waits for the archive" internal/postgres/branch.go 's/"1000000GB"/"0"/' ./internal/postgres UndoContinues/archived
bed "postgres undo: a gap in the timelines" internal/postgres/branch.go 's/err := u.adoptHistories\(w.dir\)/var err error/' ./internal/postgres UndoContinues/never
bed "postgres undo: unlogged tables" internal/postgres/branch.go 's/"_init"/"_none"/' ./internal/postgres UndoKeepsUnlogged/15
bed "postgres undo: files shared with the database" internal/postgres/shelf.go 's/ \|\| s.inUse\(\)//' ./internal/postgres UndoKilled/3
bed "postgres undo: the backups lead to the old data" internal/postgres/undo.go 's/case !u.Undo.WithoutBackups:/case false:/' ./internal/postgres UndoIsRefusedIfNoBackup
