// Package install puts Drydock into a cluster: its image, its Helm release and a registry's gate. It also says what
// uninstalling leaves. It is not meant for other programs.
package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/image"
	"github.com/drydock-ops/drydock/kube/helm"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// Request says what to install.
type Request struct {
	Release *helm.Release
	// Image is where Drydock's image is pushed. By default that is the repository of the release's image.
	Image string
	// Binaries are programs for the image, at most one for each architecture.
	Binaries      []string
	TemporalImage string
	// Downgrade allows an older version than the release's.
	Downgrade bool
	// Values are laid over the release's own.
	Values helm.Values

	// Registry, if set, gets a target and a gate. Target is the name that the user wants for it, if any.
	Registry *sidecar.Deployment
	Target   string
	// Gate has no image yet. Its pull secret also serves the worker.
	Gate      sidecar.Gate
	SkipTrial bool

	// Print makes a plan whose manifests someone else applies, so it needs no permission to change the cluster.
	Print bool
	// Timeout limits each wait.
	Timeout time.Duration
	// CheckConfig checks the worker's configuration file, as the worker will when it starts.
	CheckConfig func(text []byte) ([]api.Warning, error)
	// Say shows one line of progress.
	Say func(line string)
}

// Plan is a Request that has been checked against the cluster.
type Plan struct {
	// Target is the name of the registry's target.
	Target string
	Image  *image.Image
	// Warnings are those so far. Apply may add more.
	Warnings []api.Warning

	request Request
	pushed  bool
	// version and architectures describe the image's programs.
	version       string
	architectures []string
	values        helm.Values
	settings      settings
	objects       []helm.Object
	worker        appsv1.Deployment
	// namespaceExists is about the release's namespace.
	namespaceExists bool
	// secrets are the copies of the pull secret that are still to be made.
	secrets []*corev1.Secret
	// exemptions are the labels that keep a webhook away from the registry's pods, and that Drydock's pods need too.
	exemptions map[string]string
	gate       *sidecar.Attachment
	restarts   bool
}

// NewPlan builds the image in memory, and checks the values and the cluster. It changes nothing.
func NewPlan(ctx context.Context, request Request) (p *Plan, err error) {
	p = &Plan{request: request, values: overlay(request.Release.Values, request.Values)}
	if p.settings, err = readSettings(p.values); err != nil {
		return nil, err
	}
	steps := []func(context.Context) error{p.planTarget, p.planImage, p.planRelease, p.planSecrets, p.planGate, p.checkCluster}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	p.pushed = p.Image.Pushed(ctx)
	p.warnOfOtherGates(ctx)
	return p, nil
}

func (p *Plan) planTarget(ctx context.Context) (err error) {
	if p.request.Registry == nil {
		return nil
	}
	d := *p.request.Registry
	if p.Target, err = p.settings.nameTarget(d, p.request.Target); err != nil {
		return err
	}
	if known := p.settings.Targets[p.Target].Registry; known != nil {
		d.Container = cmp.Or(d.Container, known.Container)
		p.request.Gate.Hosts = slices.Concat(p.request.Gate.Hosts, known.Hosts)
	}
	p.request.Registry = &d
	live, err := d.Read(ctx)
	if err != nil {
		return err
	}
	p.exemptions = live.Exemptions()
	return nil
}

func (p *Plan) planRelease(ctx context.Context) (err error) {
	p.values = helm.Merge(p.values, p.request.ownValues(p.settings, p.Image.String(), p.Target))
	for label, value := range p.exemptions {
		p.values = helm.Merge(p.values, helm.Values{"podLabels": helm.Values{label: value}})
	}
	if p.settings, err = readSettings(p.values); err != nil {
		return err
	}
	release := p.request.Release
	if p.objects, err = release.Render(ctx, p.values, p.request.Print); err != nil {
		return err
	}
	warnings, err := p.request.CheckConfig([]byte(helm.WorkerConfig(p.objects)))
	if err != nil {
		return err
	}
	p.Warnings = append(p.Warnings, warnings...)
	if release.Failed {
		p.warn(release.String(), "its last change failed after it had reached the cluster, and the values of that change are kept")
	}
	i := slices.IndexFunc(p.objects, func(o helm.Object) bool { return o.GetKind() == "Deployment" })
	if i < 0 {
		return fmt.Errorf("%s would have no worker", release)
	}
	if p.objects[i].Exists && !release.Installed() && p.request.Values == nil {
		p.warn(p.objects[i].String(), "it has no Helm release to take values from, "+
			"so these manifests lack its other targets and settings; give them with --values")
	}
	if !p.objects[i].Exists && !release.Installed() && slices.ContainsFunc(p.objects, keptFromEarlier) {
		p.warn(release.String(), "an earlier installation's volumes are used again, but its values are gone; give the targets their rules "+
			"with --values, because any schedule that was not paused will run on a target of the same name")
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(p.objects[i].Object, &p.worker)
}

func keptFromEarlier(o helm.Object) bool { return o.Exists && o.Kept() }

func (p *Plan) planGate(ctx context.Context) (err error) {
	if p.request.Registry == nil {
		return nil
	}
	p.request.Gate.Image = p.Image.String()
	if p.gate, err = p.request.Registry.PlanGate(ctx, p.request.Gate); err != nil {
		return err
	}
	p.gate.SkipTrial = p.request.SkipTrial
	p.Warnings = append(p.Warnings, p.gate.Warnings...)
	if !p.request.Print {
		p.restarts, err = p.gate.Preview(ctx)
	}
	return err
}

// warnOfOtherGates names the gates that stay on another image. Only a registry that the user names is ever restarted.
func (p *Plan) warnOfOtherGates(ctx context.Context) {
	for _, name := range p.settings.targetNames() {
		registry := p.settings.Targets[name].Registry
		if registry == nil || name == p.Target {
			continue
		}
		d := registry.workload(p.request.Release.Cluster)
		image, _ := d.GateImage(ctx) // The doctor reports a registry that cannot be read.
		if image != "" && image != p.Image.String() {
			p.warn(d.String(), fmt.Sprintf(`its gate stays on another image until you run "drydock install %s%s"`,
				argument(d), p.request.Release.Flags))
		}
	}
}

func (p *Plan) warn(path, message string) {
	p.Warnings = append(p.Warnings, api.Warning{Path: path, Message: message})
}

// argument returns a registry as commands take it.
func argument(d sidecar.Deployment) string {
	if d.StatefulSet {
		return d.Namespace + "/statefulset/" + d.Name
	}
	return d.String()
}
