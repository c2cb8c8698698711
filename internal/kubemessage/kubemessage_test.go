package kubemessage_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/internal/kubemessage"
)

func TestEachErrorIsRecognisedOnlyAsWhatItIs(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	forbidden := func(why string) error { return apierrors.NewForbidden(pods, "web", errors.New(why)) }
	conflict := func(why string) error { return apierrors.NewConflict(pods, "web", errors.New(why)) }
	type recognised struct{ policy, quota, exceeded, webhook, otherUID bool }
	for _, c := range []struct {
		err  error
		want recognised
	}{
		{forbidden("ValidatingAdmissionPolicy 'hold' with binding 'hold' denied request: no"), recognised{policy: true}},
		{forbidden("ValidatingAdmissionPolicy 'hold-2' with binding 'hold-2' denied request: no"), recognised{}},
		{forbidden("exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2"), recognised{quota: true, exceeded: true}},
		{forbidden("failed quota: team: must specify limits.cpu for: web"), recognised{quota: true}},
		{forbidden(`User "worker" cannot create resource "pods"`), recognised{}},
		{apierrors.NewBadRequest(`admission webhook "check.example.com" denied the request: no`), recognised{webhook: true}},
		{apierrors.NewInternalError(errors.New(`failed calling webhook "check.example.com": connection refused`)), recognised{webhook: true}},
		{conflict("Precondition failed: UID in precondition: a, UID in object meta: b"), recognised{otherUID: true}},
		{conflict("the object has been modified; please apply your changes to the latest version and try again"), recognised{}},
	} {
		_, exceeded := kubemessage.ExceededQuota(c.err)
		assert.Equal(t, c.want, recognised{
			kubemessage.DeniedByPolicy(c.err, "hold"), kubemessage.DeniedByQuota(c.err),
			exceeded, kubemessage.FromWebhook(c.err), kubemessage.OtherUID(c.err),
		}, c.err.Error())
	}
}

func TestExceededQuotaGivesTheAmounts(t *testing.T) {
	quota, _ := kubemessage.ExceededQuota(errors.New(`pods "web" is forbidden: exceeded quota: team, requested: cpu=1,pods=1, used: ` +
		`cpu=2,pods=3, limited: cpu=2,pods=3`))
	assert.Equal(t, kubemessage.Quota{Name: "team", Requested: "cpu=1,pods=1", Used: "cpu=2,pods=3", Limited: "cpu=2,pods=3"}, quota)
}

func TestEventsAndStatusMessagesAreRecognised(t *testing.T) {
	assert.True(t, kubemessage.ViolatesPodSecurity(`Error creating: pods "web" is forbidden: violates PodSecurity "restricted:latest": `+
		`runAsNonRoot != true`))
	assert.False(t, kubemessage.ViolatesPodSecurity(`Error creating: pods "web" is forbidden: error looking up service account`))
	assert.True(t, kubemessage.RejectedByKubelet("Pod was rejected: Node didn't have enough resource: cpu"))
	assert.False(t, kubemessage.RejectedByKubelet("The node was low on resource: memory."))
}
