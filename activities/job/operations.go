package job

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

var operations = activities.Register[*Kind](KindName,
	activities.Description[*Kind, api.JobRunRequest, spec, api.JobRunReport]{
		Help: "Stop the target's workloads, run its Job once, and start them again",
		Plan: (*Kind).planRun, Review: (*Kind).reviewRun, CheckScheduled: (*Kind).checkScheduled,
		Executor: activities.Executor[*Kind, spec]{Bind: (*Kind).bind},
	},
)

func (k *Kind) Operations() activities.Operations { return operations.On(k) }

// The shared activities look for these methods at run time, so a changed signature must not go unnoticed.
var _ activities.Objector = (*target)(nil)
