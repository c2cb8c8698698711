package registry

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

func TestOnlineOnlyWhenAllWritersShareANode(t *testing.T) {
	for _, c := range []struct {
		nodes []string
		mode  sidecar.Mode
		node  string
	}{
		{[]string{"a"}, sidecar.Online, "a"},
		{[]string{"a", "", "a"}, sidecar.Online, "a"},
		{[]string{"b", "a"}, sidecar.Exclusive, "a"},
		{[]string{"a", "b", "b"}, sidecar.Exclusive, "b"},
		{[]string{""}, sidecar.Exclusive, ""},
		{nil, sidecar.Exclusive, ""},
	} {
		var writers []corev1.Pod
		for _, node := range c.nodes {
			writers = append(writers, corev1.Pod{Spec: corev1.PodSpec{NodeName: node}})
		}
		mode, node := place(writers)
		assert.Equal(t, c.mode, mode, c.nodes)
		assert.Equal(t, c.node, node, c.nodes)
	}
}

func TestARequestOverridesDurationsAndAddsToWhatIsKept(t *testing.T) {
	assert.Equal(t, 24*time.Hour, Options(Config{}, api.RegistryGCRequest{}).MinAge.Std())

	hour, none := api.Duration(time.Hour), api.Duration(0)
	config := Config{MinAge: &hour, UndoWindow: &hour, KeepUntagged: true, Retention: []api.Retention{{KeepLast: 5}}}
	options := Options(config, api.RegistryGCRequest{})
	assert.Equal(t, []time.Duration{time.Hour, time.Hour}, []time.Duration{options.MinAge.Std(), options.UndoWindow.Std()})

	options = Options(config, api.RegistryGCRequest{MinAge: &none, UndoWindow: &none, Retention: []api.Retention{{KeepLast: 1}}})
	assert.Zero(t, *options.MinAge+*options.UndoWindow)
	assert.True(t, options.KeepUntagged)
	assert.False(t, options.AllowMostlyUntagged)
	assert.True(t, Options(Config{AllowMostlyUntagged: true}, api.RegistryGCRequest{}).AllowMostlyUntagged)
	assert.Equal(t, []api.Retention{{KeepLast: 5}, {KeepLast: 1}}, options.Retention)
}

func TestOnlyAWindowThatNobodyGaveIsTheDefault(t *testing.T) {
	none := new(api.Duration(0))
	assert.True(t, Options(Config{}, api.RegistryGCRequest{}).DefaultWindow)
	assert.False(t, Options(Config{UndoWindow: none}, api.RegistryGCRequest{}).DefaultWindow)
	assert.False(t, Options(Config{}, api.RegistryGCRequest{UndoWindow: none}).DefaultWindow)
	assert.False(t, Options(withLimits(Config{}, policy.Limits{UndoWindow: api.DefaultMinAge}), api.RegistryGCRequest{}).DefaultWindow)
}

func TestScheduledCollectionMustSayWhatBecomesOfUntaggedImages(t *testing.T) {
	month := new(30 * api.DefaultMinAge)
	k := &Kind{Targets: map[string]Config{"plain": {}, "ruled": {UntaggedAfter: month}, "kept": {KeepUntagged: true}}}
	silent := api.RegistryGCRequest{Target: "plain", Retention: []api.Retention{{KeepLast: 1}}}
	assert.ErrorContains(t, k.Operations().CheckScheduled(silent), "untaggedAfter")
	for _, request := range []api.Request{
		api.RegistryGCRequest{Target: "ruled"}, api.RegistryGCRequest{Target: "kept"}, api.RegistryCheckRequest{Target: "plain"},
		api.RegistryGCRequest{Target: "plain", UntaggedAfter: month}, api.RegistryGCRequest{Target: "plain", KeepUntagged: true},
		api.RegistryGCRequest{Target: "plain", Free: "20%"}, api.RegistryGCRequest{Target: "plain", DryRun: true},
	} {
		assert.NoError(t, k.Operations().CheckScheduled(request), request)
	}
}

func TestATargetThatIsWrongInItselfIsBadInput(t *testing.T) {
	for want, edit := range map[string]func(*Config){
		"namespace must":        func(c *Config) { c.Namespace = "" },
		"deployment must":       func(c *Config) { c.Deployment = "ns/registry" },
		"is not a host":         func(c *Config) { c.Hosts = []string{"registry.example/team"} },
		"a name is empty":       func(c *Config) { c.Contexts = []string{""} },
		"must say what to keep": func(c *Config) { c.Retention = []api.Retention{{Repos: []string{"app"}}} },
	} {
		config := Config{Namespace: "ns", Deployment: "registry", Hosts: []string{"registry.example:5000"}}
		require.NoError(t, config.Validate())
		edit(&config)
		require.ErrorContains(t, config.Validate(), want)
		assert.Equal(t, api.CauseBadInput, api.CauseOf(config.Validate()))
	}
}
