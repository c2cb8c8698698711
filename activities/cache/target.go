package cache

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/cache"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/kube"
	kubecache "github.com/drydock-ops/drydock/kube/cache"
)

// Input is what the executor, the pod that does the work on a node, is given to read.
type Input struct {
	Source api.CacheSource `json:"source"`
	// Options say what a clean removes. A scan uses only their Place.
	Options cache.Options `json:"options"`
}

// target is the cache of one node, as one operation sees it.
type target struct {
	nodeSpec
	kind  *NodeKind
	op    *activities.Operation
	cache *kubecache.Cache
}

func nodeUID(ctx context.Context, cluster *kube.Cluster, name string) (string, error) {
	node, err := cluster.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", kube.Found(err, "node", name)
	}
	return string(node.UID), nil
}

// Storage identifies the node and the directory. It leaves out the builder pod, which may be deleted once the executor
// has been allowed to start.
func (t *target) Storage(ctx context.Context) ([]kube.Fact, error) {
	uid, err := nodeUID(ctx, t.cache.Cluster, t.Source.Node)
	if err == nil && uid != t.Source.NodeUID {
		err = api.Refused("node %s was replaced: its UID was %s and is now %s; scan again", t.Source.Node, t.Source.NodeUID, uid)
	}
	return []kube.Fact{{Name: "node's UID", Value: uid}, {Name: "host path", Value: t.Source.HostPath}}, err
}

// Executor builds the pod from the live builder's spec. It refuses if the builder is not the one that was recorded.
func (t *target) Executor(ctx context.Context) (template corev1.PodTemplateSpec, facts []kube.Fact, err error) {
	if err := t.checkParent(ctx); err != nil {
		return template, nil, err
	}
	name := t.Config.Namespace + "/" + t.Source.Pod
	pod, err := t.cache.Cluster.CoreV1().Pods(t.Config.Namespace).Get(ctx, t.Source.Pod, metav1.GetOptions{})
	switch {
	case err != nil:
		return template, nil, kube.Found(err, "builder", name)
	case string(pod.UID) != t.Source.PodUID:
		return template, nil, api.Refused("builder %s was replaced: its UID was %s and is now %s; scan again", name, t.Source.PodUID, pod.UID)
	case pod.DeletionTimestamp != nil:
		return template, nil, api.Refused("builder %s is being deleted; scan again", name)
	case !t.cache.Includes(pod):
		return template, nil, api.Refused("pod %s is no longer a builder, because it does not match %s; scan again", name, t.cache.Builders)
	}
	location, err := t.cache.Locate(pod)
	if err != nil {
		return template, nil, err
	}
	if location != t.Location {
		return template, nil, api.Refused("the cache of builder %s was %s and is now %s; scan again", name, t.Location.Path(), location.Path())
	}
	// If the node's kubelet is not reporting, nothing could prove that an executor started there has ended.
	if since, err := t.cache.Cluster.SilentSince(ctx, t.Source.Node); err != nil {
		return template, nil, err
	} else if !since.IsZero() {
		return template, nil, api.Refused("node %s has stopped reporting; try again when it is Ready", t.Source.Node)
	}
	return t.pod(pod, location), []kube.Fact{kube.Identity("builder", pod)}, nil
}

// checkParent keeps a node's executor from starting after the parent operation was canceled. It also keeps anyone from
// running the same node a second time under another workflow ID.
func (t *target) checkParent(ctx context.Context) error {
	if t.op.ID != api.CacheNodeID(t.Parent, t.Source.Node) {
		return api.BadInput("%s cannot be started by hand; operation %s starts it for each of its nodes", api.WorkflowCacheNode, t.Parent)
	}
	parent, err := activities.Load(ctx, t.kind.Env.Ledger, t.Parent)
	if err != nil {
		return err
	}
	return stillActive(parent)
}

func (t *target) Input(ctx context.Context) ([]byte, error) {
	pinned, err := t.cache.Pinned(ctx)
	if err != nil {
		return nil, err
	}
	input := Input{Source: t.Source, Options: cache.Options{Place: cache.Place{SubPath: t.Location.SubPath, Pinned: pinned}}}
	if !t.Scan {
		if err := t.choice(ctx, &input.Options); err != nil {
			return nil, err
		}
	}
	return executor.Pack(input)
}

// choice fills in what the parent's request says to remove.
func (t *target) choice(ctx context.Context, options *cache.Options) error {
	parent, err := activities.Load(ctx, t.kind.Env.Ledger, t.Parent)
	if err != nil {
		return err
	}
	clean, err := activities.RequestOf[api.CacheCleanRequest](parent)
	clean = withMinAge(clean, parent.Plan.Rules.Limits.MinAge)
	options.DryRun, options.Rule, options.Named = clean.DryRun, clean.CacheRule, len(clean.Entries) > 0
	options.Trim = t.Config.Trim
	if err != nil || savedID(clean) == "" {
		return err
	}
	saved, err := t.kind.savedPart(ctx, clean, t.Source.Node)
	if err != nil {
		return err
	}
	entries, err := saved.entries(ctx, t.kind.Env.Ledger, clean.Entries)
	options.Planned = &entries
	return err
}

// Certify returns kube.Waiting while a pod could write to the cache without "drydock claim", which locks an entry.
// CronJobs are checked only until the executor runs; after that, any pod that they start is seen directly.
func (t *target) Certify(ctx context.Context, running bool) error {
	err := t.cache.Certify(ctx, t.op.JobUID)
	if err != nil || running {
		return err
	}
	return t.cache.CertifyCronJobs(ctx)
}

func (t *target) Watches() []kube.Watch { return []kube.Watch{t.cache.Watch()} }

// Admission has nothing to record, because builders are never shut out of the whole cache. The executor locks single
// entries, and those locks end with its process.
func (*target) Admission(context.Context) (json.RawMessage, error) { return json.RawMessage("{}"), nil }

// Close does nothing, because builders keep running during a clean.
func (*target) Close(context.Context) error { return nil }

// Reopen does nothing, because Close changed nothing.
func (*target) Reopen(context.Context) error { return nil }
