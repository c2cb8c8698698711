package member

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

var operations = activities.Register[*Kind](KindName,
	activities.Description[*Kind, api.MemberRetireRequest, spec, api.MemberReport]{
		Help: "Empty a database member, and then delete its PVC and its pod",
		Plan: (*Kind).planRetire, Review: (*Kind).reviewRetire, NoJob: true,
	},
)

func (k *Kind) Operations() activities.Operations { return operations.On(k) }

// The shared activities look for these methods at run time, so a changed signature must not go unnoticed.
var (
	_ activities.Restorer = (*Kind)(nil)
	_ activities.Keeper   = (*Kind)(nil)
)
