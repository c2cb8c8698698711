// Package kubemessage recognises what Kubernetes says only in the text of a message, with no reason code to
// tell it from other errors. Every such match is in this file, so that there is one place to check against a
// new version of Kubernetes.
package kubemessage

import (
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// DeniedByPolicy reports whether the ValidatingAdmissionPolicy of this name rejected a request.
func DeniedByPolicy(err error, policy string) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "'"+policy+"'")
}

// FromPolicy reports whether any ValidatingAdmissionPolicy rejected a request.
func FromPolicy(err error) bool {
	return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy '")
}

// DeniedByQuota reports whether a ResourceQuota rejected a request, either because it is used up or because the
// pod does not state a resource that the quota counts.
func DeniedByQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), " quota: ")
}

// Quota is a ResourceQuota that had no room for a pod. The amounts are lists such as "cpu=1,memory=1Gi".
type Quota struct{ Name, Requested, Used, Limited string }

var exceededQuota = regexp.MustCompile(`exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)$`)

// ExceededQuota returns the quota for which the API server rejected a pod, if that is what err says.
func ExceededQuota(err error) (Quota, bool) {
	match := exceededQuota.FindStringSubmatch(err.Error())
	if match == nil {
		return Quota{}, false
	}
	return Quota{Name: match[1], Requested: match[2], Used: match[3], Limited: match[4]}, true
}

// FromWebhook reports whether an admission webhook rejected a request, or could not be reached.
func FromWebhook(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "admission webhook ") || strings.Contains(err.Error(), "failed calling webhook "))
}

// OtherUID reports whether a deletion failed its UID precondition, because another object now has the name.
func OtherUID(err error) bool {
	return apierrors.IsConflict(err) && strings.Contains(err.Error(), "UID")
}

// ViolatesPodSecurity reports whether a controller's FailedCreate event blames the namespace's Pod Security level.
func ViolatesPodSecurity(event string) bool { return strings.Contains(event, "violates PodSecurity") }

var constraints = regexp.MustCompile(`usage per (Container|Pod) is|limit to request ratio per|unable to validate against any security ` +
	`context constraint`)

// ViolatesConstraints reports whether such an event blames a LimitRange, or OpenShift's security context constraints.
func ViolatesConstraints(event string) bool { return constraints.MatchString(event) }

// RejectedByKubelet reports whether a pod's status message says that the kubelet refused to run it at all.
func RejectedByKubelet(status string) bool { return strings.HasPrefix(status, "Pod was rejected") }
