package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
)

func TestOnlyACollectionWithTheTargetsOwnSettingsAndAWindowCanBeExempt(t *testing.T) {
	rules := policy.Rules{Approval: &policy.Approval{Count: 1, Above: &policy.Threshold{Tags: new(int64(5))}}}
	require.NotNil(t, threshold(Config{}, rules, api.RegistryGCRequest{Target: "demo", Yes: true, Plan: "plan"}))
	for _, r := range []api.RegistryGCRequest{
		{MinAge: new(api.Duration)}, {UndoWindow: new(api.Duration)}, {UntaggedAfter: new(api.Duration)}, {PurgeUndo: true}, {Stop: true},
		{Free: "20%"}, {JudgeByPushes: true}, {AllowMostlyUntagged: true}, {Retention: []api.Retention{{KeepLast: 1}}},
	} {
		require.Nil(t, threshold(Config{}, rules, r), r)
	}

	windowless := Config{UndoWindow: new(api.Duration)}
	require.Nil(t, threshold(windowless, rules, api.RegistryGCRequest{}))
	rules.Limits.UndoWindow = api.DefaultUndoWindow
	require.NotNil(t, threshold(windowless, rules, api.RegistryGCRequest{}))
}
