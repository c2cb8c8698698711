package cache

import (
	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

var operations = activities.Register[*Kind](KindName,
	activities.Description[*Kind, api.CacheScanRequest, spec, api.CacheReport]{
		Help: "List the cache entries on each node, largest first, and save the list",
		Plan: (*Kind).planScan, DestroysNothing: true, NoJob: true,
	},
	activities.Description[*Kind, api.CacheCleanRequest, spec, api.CacheReport]{
		Help: "Remove cache entries on each node, while builders keep working",
		Plan: (*Kind).planClean, Review: (*Kind).reviewClean, NoJob: true,
	},
)

func (k *Kind) Operations() activities.Operations { return operations.On(k) }

var nodeOperations = activities.Register[*NodeKind](NodeKindName,
	activities.Description[*NodeKind, api.CacheNodeRequest, nodeSpec, api.CacheNodeReport]{
		Help: "Scan or clean the cache of one node, as a child of a scan or a clean", Child: true,
		Plan: (*NodeKind).planNode, Review: (*NodeKind).reviewNode,
		Executor: activities.Executor[*NodeKind, nodeSpec]{Commands: []string{ExecutorScan, ExecutorClean}, Bind: (*NodeKind).bind},
	},
)

func (k *NodeKind) Operations() activities.Operations { return nodeOperations.On(k) }

// The shared activities look for these methods at run time, so a changed signature must not go unnoticed.
var _ activities.Restorer = (*Kind)(nil)
