package app

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

var operations = activities.Register[*Kind](KindName,
	activities.Description[*Kind, api.AppRecordRequest, Config, api.AppReport]{
		Help: "Add objects to an app's inventory",
		Plan: (*Kind).planRecord, DestroysNothing: true, NoJob: true,
	},
	activities.Description[*Kind, api.AppPreviewRequest, Config, api.AppReport]{
		Help: "Show what deleting an app would do, and save that as a plan",
		Plan: (*Kind).planPreview, DestroysNothing: true, NoJob: true,
	},
	activities.Description[*Kind, api.AppDeleteRequest, Config, api.AppReport]{
		Help: "Delete an app's objects in dependency order",
		Plan: (*Kind).planDelete, Review: (*Kind).reviewDelete, NoJob: true,
	},
	activities.Description[*Kind, api.AppReconcileRequest, Config, api.AppReport]{
		Help: "Remove objects that no longer exist from an app's inventory",
		Plan: (*Kind).planReconcile, DestroysNothing: true, NoJob: true,
	},
	activities.Description[*Kind, api.AppUndoRequest, Config, api.AppUndoReport]{
		Help: "Bring back a deleted app, with the data of its volumes",
		Plan: (*Kind).planUndo, CheckScheduled: (*Kind).checkScheduledUndo, DestroysNothing: true, NoJob: true,
	},
	activities.Description[*Kind, api.AppPurgeRequest, Config, api.AppPurgeReport]{
		Help: "End a deletion's undo window, and remove what it has kept",
		Plan: (*Kind).planPurge, Review: (*Kind).reviewPurge, NoJob: true,
	},
)

func (k *Kind) Operations() activities.Operations { return operations.On(k) }

// The shared activities look for these methods at run time, so a changed signature must not go unnoticed.
var (
	_ activities.Restorer = (*Kind)(nil)
	_ activities.Keeper   = (*Kind)(nil)
)
