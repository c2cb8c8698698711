# shellcheck shell=bash
unit "app undo: stopping the timer" activities/app/undo.go 's/deletion.Operation, api.AppSavedUndoing\)/deletion.Operation, api.AppSavedKept)/' ./workflows AppUndoHoldsTheApp
unit "app undo: the app's lock" activities/app/undo.go 's/if r.DryRun \{/if true {/' ./workflows AppUndoHoldsTheApp
unit "app undo: the policy of an unbound volume" activities/app/undo.go 's/ \|\| volume.Status.Phase != corev1.VolumeBound//' ./workflows AppUndoPutsAReclaimPolicyBack
unit "app undo: the policy of a volume whose PVC is going" activities/app/undo.go 's/ && claim.DeletionTimestamp == nil//' ./workflows AppUndoPutsAReclaimPolicyBack
unit "app undo: keeping a saved object that differs" activities/app/undo.go 's/wanted := in.Outcome.Differs/wanted := false/' ./workflows AppUndoRemovesTheSavedObjects
unit "app undo: no way around a purge's approval" activities/app/undo.go 's/ \|\| u.op.Plan.Rules.Approval != nil//' ./workflows AppUndoIsNoWayAround
unit "app undo: another PVC's volume" kube/app/undo/claims.go 's/case ref.Namespace != o.Namespace \|\| ref.Name != o.Name:/case false:/' ./kube/app/undo APVCTakesOnlyAVolume
unit "app undo: an owner that is going" kube/app/undo/owners.go 's/case owner.live == nil, owner.state == api.AppStuck:/case owner.live == nil:/' ./kube/app/undo NeverGetsAnOwner
unit "app undo: a secret in an error" kube/app/undo/run.go 's/" \+ string\(reason\)/" + err.Error()/' ./kube/app/undo TheAPIServersWords
unit "app undo: PVCs before workloads" internal/app/undo/set.go 's/return StageClaims/return StageAdmission/' ./internal/app/undo DataComesBeforeWorkloads
unit "app undo: finished Jobs" internal/app/undo/skip.go 's/case finished\(o\):/case false:/' ./internal/app/undo OnlyWhatTheAppNeeds
unit "app undo: hooks" internal/app/undo/skip.go 's/case isHook\(o\):/case false:/' ./internal/app/undo OnlyWhatTheAppNeeds
unit "app undo: a PVC that awaits the garbage collector" kube/app/undo/plan.go 's/if u.orphaned\(o\)/if false/' ./kube/app/undo AwaitsTheGarbageCollector
bed "app undo: holding the volumes" activities/app/saved.go 's/return heldBy == "" \}/return false }/' ./e2e AppIsDeletedAndBroughtBack
bed "app undo: the policy lets no other reclaim policy in" deploy/chart/holds.yaml 's/variables.policyAfter in .*/true \&\&/' ./e2e AppPolicyLets
