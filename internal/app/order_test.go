package app

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOrder(t *testing.T) {
	for name, c := range map[string]struct {
		set func(*scene)
		// order lists the expected steps. Each must be gone before the next is deleted.
		order string
	}{
		"kinds": {func(s *scene) {
			s.named(Namespace, "shop")
			s.named(CRD, widgets)
			s.named(ServiceAccount, "account")
			s.named(Claim, "claim")
			s.named(deployment, "web")
			s.named(widget, "a")
		}, "a < web < claim < widgets.example.com < account < shop"},
		"an operator is known by its permissions": {func(s *scene) {
			s.named(widget, "a", finalized("example.com/cleanup", "kubectl"))
			s.named(deployment, "web")
			s.permit(s.named(deployment, "operator"), widget)
		}, "a < web < operator < operator-account operator-role operator-binding"},
		"with no clue every workload stays": {func(s *scene) {
			s.named(ConfigMap, "a", finalized("example.com/cleanup", ""))
			s.named(deployment, "one")
			s.named(deployment, "two")
		}, "a < one two"},
		"a namesake of the finalizer does not stand in for the operator": {func(s *scene) {
			s.named(widget, "a", finalized("example.com/cleanup", "kubectl"), madeBy("operator"))
			s.named(deployment, "example")
			s.permit(s.named(deployment, "operator"), widget)
		}, "a < operator"},
		"a controller goes before, and an operator after": {func(s *scene) {
			s.named(widget, "a", finalized("example.com/cleanup", "operator"), madeBy("maker"))
			s.permit(s.named(deployment, "operator"), widget)
			s.permit(s.named(deployment, "maker"), widget)
		}, "maker < a < operator"},
		"an operator that also recreates goes in between": {func(s *scene) {
			s.named(CRD, widgets)
			s.named(widget, "a", finalized("example.com/cleanup", "operator"))
			s.named(widget, "b", madeBy("operator"))
			s.named(deployment, "operator")
		}, "a < operator < b < widgets.example.com"},
		"a resource that its operator owns does not wait for it": {func(s *scene) {
			s.named(deployment, "operator")
			s.other(widget, "a", finalized("example.com/cleanup", "operator"), runBy("operator"))
		}, "a < operator"},
		"an operator's owner waits with it": {func(s *scene) {
			s.named(CRD, widgets)
			s.named(widget, "bundle")
			s.named(widget, "a", finalized("example.com/cleanup", "operator"))
			s.other(deployment, "operator", runBy("bundle"))
		}, "a < bundle < operator < widgets.example.com"},
		"so does the owner of what it needs": {func(s *scene) {
			s.named(ConfigMap, "parent")
			s.named(ConfigMap, "a", finalized("example.com/cleanup", "operator"))
			s.named(deployment, "operator").Uses = []Key{s.other(Secret, "key", ownedBy("parent")).Key}
		}, "a < operator < parent < key"},
		"an operator keeps its claim": {func(s *scene) {
			s.named(widget, "a", finalized("example.com/cleanup", "operator"))
			s.named(deployment, "operator", mounting("state"))
			s.storage("state", "csi.example.com", "Delete")
		}, "a < operator < state < state-volume"},
		"a Service without a selector keeps its addresses": {func(s *scene) {
			s.named(ValidatingWebhooks, "hook").Calls = []Key{s.named(Service, "outside").Key}
			s.named(endpointSlice, "addresses").Serves = "outside"
			s.named(ConfigMap, "settings")
		}, "settings < hook < outside < addresses"},
		"an aggregated server outlives its APIService": {func(s *scene) {
			s.serve(s.named(deployment, "server"), s.named(APIService, "v1.metrics.example.com"))
		}, "v1.metrics.example.com < server < server-service"},
		"a webhook goes before a backend that cannot wait": {func(s *scene) {
			s.named(widget, "a", finalized("example.com/cleanup", ""))
			s.serve(s.other(deployment, "backend", runBy("a")), s.named(ValidatingWebhooks, "hook"))
		}, "hook < a < backend"},
		"a driver outlives a claim whose volume stays": {func(s *scene) {
			s.storage("data", "disk.example.com", "Retain")
			s.named(deployment, "db", mounting("data"))
			s.named(deployment, "disk")
			s.named(Workloads[2], "node-plugin")
		}, "db < data < disk node-plugin"},
		"an app with a storage class may have a provisioner": {func(s *scene) {
			s.storage("data", "example.com/disk", "Delete")
			s.named(StorageClass, "fast")
			s.named(deployment, "db", mounting("data"))
			s.named(deployment, "nameless")
		}, "db < data < data-volume < nameless < fast"},
		"an app that only uses storage has none": {func(s *scene) {
			s.storage("data", "example.com/disk", "Delete")
			s.named(deployment, "web")
		}, "web < data < data-volume"},
		"a namespace with the operator's finalizer goes before it": {func(s *scene) {
			s.named(Namespace, "tenant", finalized("example.com/cleanup", "operator"))
			s.named(deployment, "operator")
		}, "tenant < operator"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			c.set(s)
			plan, steps := s.plan(), strings.Split(c.order, " < ")
			for i := range steps[1:] {
				for _, earlier := range strings.Fields(steps[i]) {
					for _, later := range strings.Fields(steps[i+1]) {
						a, b := entry(t, plan, earlier), entry(t, plan, later)
						require.Positive(t, a.Wave, earlier)
						require.Negative(t, cmp.Or(a.Wave-b.Wave, a.Depth-b.Depth), "%s is not before %s", earlier, later)
					}
				}
			}
		})
	}
}
