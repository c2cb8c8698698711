package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// maxHistory is the number of revisions that the helm command keeps by default.
const maxHistory = 10

// labelVersion is the label of a release that holds the version of Drydock.
const labelVersion = "drydock.io/version"

// Release is a release of Drydock's chart as it was when it was opened. It need not be installed.
type Release struct {
	Cluster         *kube.Cluster
	Namespace, Name string
	// Flags are those by which the user chose the cluster and the release. A suggested command must repeat them.
	Flags Flags
	// Values and Objects are those of the newest revision that reached the cluster. Failed is set if that revision failed.
	Values  Values
	Objects []Object
	Failed  bool
	// Version is that of Drydock, if Apply has recorded one.
	Version string

	config *action.Configuration
	// last is nil unless the release is installed.
	last *release.Release
}

// Flags end a command line, and are each empty or begin with a space. Kubectl takes Cluster too.
type Flags struct{ Cluster, Release string }

func (f Flags) String() string { return f.Cluster + f.Release }

// Open reads a release. It refuses one of another chart.
func Open(cluster *kube.Cluster, namespace, name string) (r *Release, err error) {
	r = &Release{Cluster: cluster, Namespace: namespace, Name: name}
	if r.config, err = configure(cluster, namespace); err != nil {
		return nil, err
	}
	stored, err := r.config.Releases.History(name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("reading %s: %w", r, err)
	}
	var history []*release.Release
	for _, one := range stored {
		revision, ok := one.(*release.Release)
		if !ok || revision.Chart == nil || revision.Chart.Name() != "drydock" {
			return nil, api.Refused("%s is not a release of Drydock's own chart, so only helm can change it", r)
		}
		history = append(history, revision)
	}
	slices.SortFunc(history, func(a, b *release.Release) int { return b.Version - a.Version })
	if len(history) == 0 || history[0].Info.Status == common.StatusUninstalled {
		return r, nil
	}
	current := inCluster(history)
	r.last, r.Values, r.Version = history[0], current.Config, current.Labels[labelVersion]
	r.Failed = current.Info.Status == common.StatusFailed
	r.Objects, err = r.objects(current.Manifest)
	return r, err
}

// inCluster returns the revision that the worker may be running with, from a history that has the newest first. An upgrade
// that its hook stopped changed nothing. One that failed later may have given a target rules, which must not vanish.
func inCluster(history []*release.Release) *release.Release {
	for _, revision := range history {
		if revision.Info.Status != common.StatusFailed || failedHook(revision) == nil {
			return revision
		}
	}
	return history[0]
}

func (r *Release) String() string { return "Helm release " + r.Namespace + "/" + r.Name }

// Installed reports whether the release exists, even if it has failed.
func (r *Release) Installed() bool { return r.last != nil }

// Render returns the objects that Apply would give the release, and changes nothing. It checks the values against the
// chart's schema and templates, and the cluster's version against the chart's. Unless adopt is set, it refuses if an object
// exists that belongs to no release or to another.
func (r *Release) Render(ctx context.Context, values Values, adopt bool) ([]Object, error) {
	if err := r.checkIdle(); err != nil {
		return nil, err
	}
	rendered, err := r.run(ctx, values, options{dryRun: action.DryRunServer, adopt: adopt})
	if err != nil {
		return nil, api.Refused("nothing was changed, because Helm rejects the chart with these values in this cluster: %v", err)
	}
	return r.objects(rendered.Manifest)
}

func (r *Release) checkIdle() error {
	switch {
	case r.last == nil:
	case r.last.Info.Status.IsPending():
		return api.Refused("%s is %s; if the command that began that has ended, run "+
			`"kubectl delete secret -n %s sh.helm.release.v1.%s.v%d%s"`, r, r.last.Info.Status, r.Namespace, r.Name, r.last.Version,
			r.Flags.Cluster)
	case r.last.Info.Status == common.StatusUninstalling:
		return api.Refused(`%s is half uninstalled; finish that with "drydock uninstall%s"`, r, r.Flags)
	}
	return nil
}

// Apply installs or upgrades the release, with exactly these values. It waits for the chart's hooks, but not for the worker.
// It refuses if the release has changed since it was opened, because the values would then undo that change.
func (r *Release) Apply(ctx context.Context, values Values, version string, timeout time.Duration) error {
	now, err := Open(r.Cluster, r.Namespace, r.Name)
	if err != nil {
		return err
	}
	if now.revision() != r.revision() {
		return api.Failed("someone else changed %s in the meantime; run this command again", r)
	}
	applied, err := r.run(ctx, values, options{dryRun: action.DryRunNone, timeout: timeout, labels: map[string]string{labelVersion: version}})
	if err != nil {
		return fmt.Errorf("%s failed: %w%s", r, err, r.hookLog(ctx, applied))
	}
	return nil
}

func (r *Release) revision() int {
	if r.last == nil {
		return 0
	}
	return r.last.Version
}

type options struct {
	dryRun  action.DryRunStrategy
	adopt   bool
	timeout time.Duration
	labels  map[string]string
}

// run may return a release beside an error.
func (r *Release) run(ctx context.Context, values Values, o options) (*release.Release, error) {
	chart, err := loadChart()
	if err != nil {
		return nil, err
	}
	if r.last == nil {
		install := action.NewInstall(r.config)
		install.Namespace, install.ReleaseName, install.Replace = r.Namespace, r.Name, true
		install.DryRunStrategy, install.TakeOwnership = o.dryRun, o.adopt
		install.Labels = o.labels
		install.WaitStrategy, install.Timeout = helmkube.HookOnlyStrategy, o.timeout
		result, err := install.RunWithContext(ctx, chart, values)
		installed, _ := result.(*release.Release)
		return installed, err
	}
	// A failed upgrade is not rolled back, because the new worker may have migrated the ledger, which the old one would refuse.
	upgrade := action.NewUpgrade(r.config)
	upgrade.Namespace, upgrade.ResetValues, upgrade.MaxHistory = r.Namespace, true, maxHistory
	upgrade.DryRunStrategy, upgrade.TakeOwnership = o.dryRun, o.adopt
	upgrade.Labels = o.labels
	upgrade.WaitStrategy, upgrade.Timeout = helmkube.HookOnlyStrategy, o.timeout
	// A worker that was scaled to zero, by hand or by a failed uninstallation, would otherwise be a conflict.
	upgrade.ForceConflicts = r.last.ApplyMethod == string(release.ApplyMethodServerSideApply)
	result, err := upgrade.RunWithContext(ctx, r.Name, chart, values)
	upgraded, _ := result.(*release.Release)
	return upgraded, err
}

// Uninstall runs the chart's hook, which ends all operations, and then removes the release. If the hook fails, the release stays.
func (r *Release) Uninstall(ctx context.Context, timeout time.Duration) error {
	uninstall := action.NewUninstall(r.config)
	uninstall.WaitStrategy, uninstall.Timeout = helmkube.StatusWatcherStrategy, timeout
	uninstall.WaitOptions = []helmkube.WaitOption{helmkube.WithWaitContext(ctx)}
	response, err := uninstall.Run(r.Name)
	if err == nil {
		return nil
	}
	var left *release.Release
	if response != nil {
		left, _ = response.Release.(*release.Release)
	}
	hook := failedHook(left)
	if hook == nil {
		return fmt.Errorf("uninstalling %s: %w", r, err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	log := r.hookLog(ctx, left)
	// A Job that was only slow would stop the workers later, when nobody expects it.
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	err = errors.Join(err, kube.IgnoreNotFound(r.Cluster.BatchV1().Jobs(r.Namespace).Delete(ctx, hook.Name, background)))
	// Helm has marked the release as being uninstalled, and would never upgrade it again.
	err = errors.Join(err, r.config.Releases.Update(r.last))
	return fmt.Errorf("%s is still installed, because its operations could not be ended: %w%s\n"+
		`To keep it instead, run "drydock install%s" in case its worker was stopped, and resume any schedule that was paused`,
		r, err, log, r.Flags)
}

func failedHook(of *release.Release) *release.Hook {
	if of == nil {
		return nil
	}
	i := slices.IndexFunc(of.Hooks, func(hook *release.Hook) bool { return hook.LastRun.Phase == release.HookPhaseFailed })
	if i < 0 {
		return nil
	}
	return of.Hooks[i]
}

// hookLog returns the end of a failed hook's log, to follow an error. It returns "" if there is none, or it cannot be read.
func (r *Release) hookLog(ctx context.Context, of *release.Release) string {
	hook := failedHook(of)
	if hook == nil {
		return ""
	}
	pods := r.Cluster.CoreV1().Pods(r.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + hook.Name})
	if err != nil || len(list.Items) == 0 {
		return ""
	}
	newest := slices.MaxFunc(list.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	log, err := pods.GetLogs(newest.Name, &corev1.PodLogOptions{TailLines: new(int64(5))}).DoRaw(ctx)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("\nThe log of Job %s/%s ends with:\n%s", r.Namespace, hook.Name, strings.TrimSpace(string(log)))
}
