package postgres

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

var operations = activities.Register[*Kind](KindName,
	activities.Description[*Kind, api.PostgresRestoreRequest, spec, api.PostgresRestoreReport]{
		Help: "Restore a target's backups in place, into another target, or as a drill",
		Plan: (*Kind).planRestore, Review: (*Kind).reviewRestore,
		Executor: activities.Executor[*Kind, spec]{
			Commands: []string{ExecutorRestore}, Bind: (*Kind).bind,
			// The standbys' old data is set aside after the executor has ended, and no member may start before that.
			WorkFollows: true,
		},
	},
	activities.Description[*Kind, api.PostgresUndoRequest, spec, api.PostgresRestoreReport]{
		Help: "Put back the old data that a restore has kept, and keep the data that it replaces",
		Plan: (*Kind).planUndo, Review: (*Kind).reviewUndo, CheckScheduled: (*Kind).checkScheduledUndo,
		Executor: activities.Executor[*Kind, spec]{Commands: []string{ExecutorUndo}, Bind: (*Kind).bind, WorkFollows: true},
	},
	activities.Description[*Kind, api.PostgresBackupsRequest, spec, api.PostgresBackupsReport]{
		Help: "List a target's backups, and the times to which they can be restored",
		Plan: (*Kind).planBackups, DestroysNothing: true,
		Executor: activities.Executor[*Kind, spec]{Commands: []string{ExecutorBackups}, Bind: (*Kind).bind},
	},
	activities.Description[*Kind, api.PostgresDiscardRequest, spec, api.PostgresDiscardReport]{
		Help: "Remove the old data that restores have set aside, while the database runs",
		Plan: (*Kind).planDiscard, Review: (*Kind).reviewDiscard, NoJob: true,
	},
	activities.Description[*Kind, PartRequest, spec, struct{}]{
		Help: "Run one Job of a restore, an undo or a discard on one volume", Child: true,
		Plan: (*Kind).planPart, Review: (*Kind).reviewPart,
		Executor: activities.Executor[*Kind, spec]{
			Commands: []string{
				ExecutorCheck, ExecutorDiscard, ExecutorStandby, ExecutorServing, ExecutorLocate, ExecutorUndoCheck, ExecutorArchived,
			},
			Bind: (*Kind).bind,
		},
	},
)

func (k *Kind) Operations() activities.Operations { return operations.On(k) }

// The shared activities look for these methods at run time, so a changed signature must not go unnoticed.
var (
	_ activities.Keeper   = (*Kind)(nil)
	_ activities.Objector = (*restore)(nil)
)
