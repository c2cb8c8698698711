package app

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/kube"
	kubeapp "github.com/drydock-ops/drydock/kube/app"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

const howToPermitUndo = " (upgrade the chart, or grant the worker the rules in deploy/chart/rbac/apps-undo.yaml)"

// planKeeping adds to a plan's report what the deletion keeps for an undo, or why it cannot. It changes nothing.
func (r *run) planKeeping(ctx context.Context, plan *app.Plan, w *app.World) error {
	window := r.request.UndoWindow
	if window == nil {
		window = r.config.UndoWindow
	}
	// An operation that an earlier release began has no window at all.
	if window == nil || len(plan.Report.Waves) == 0 {
		return nil
	}
	keeping := &api.AppKeeping{Window: *window}
	plan.Report.Undo = keeping
	if keeping.Window == 0 {
		return nil
	}
	namespace, obstacle := app.SavingPlace(plan.Entries, r.config.UndoNamespace)
	var err error
	if obstacle == "" {
		obstacle, err = probeSaving(ctx, r.env.Cluster, api.AppSaved{Target: r.op.Target, Operation: r.op.ID, Namespace: namespace})
	}
	if err != nil {
		return err
	}
	volumes := app.EndangeredBy(w, plan.Entries)
	obstacles, err := r.probeHolds(ctx, volumes)
	if obstacle != "" {
		obstacles = append([]string{obstacle}, obstacles...)
	}
	if err != nil || len(obstacles) > 0 {
		keeping.Obstacles = app.Few(obstacles)
		return err
	}
	keeping.Namespace, keeping.Lost = namespace, app.Irrecoverable(w, plan.Entries)
	for i, v := range plan.Report.Volumes {
		plan.Report.Volumes[i].Held = v.Destroyed
	}
	if len(volumes) > 0 && app.DeletesStorageClass(plan.Entries) {
		r.warn(r.op.Target, "if the held volumes' provisioner is deleted with the app, nothing frees their storage when the undo window ends")
	}
	return nil
}

// probeSaving returns the reason why the worker could not save objects in a namespace and remove them again, or "".
func probeSaving(ctx context.Context, cluster *kube.Cluster, deletion api.AppSaved) (obstacle string, err error) {
	rules, err := deploy.UndoRules()
	if err != nil {
		return "", err
	}
	denied, err := cluster.Denied(ctx, deletion.Namespace, rules.Namespaced)
	if err != nil {
		return "", err
	}
	if len(denied) > 0 {
		return fmt.Sprintf("in namespace %s the worker may not %s%s", deletion.Namespace, strings.Join(denied, ", "), howToPermitUndo), nil
	}
	err = saved.Probe(ctx, cluster.CoreV1(), deletion)
	if turnedDown(err) {
		return fmt.Sprintf("namespace %s accepts no Secret with the saved objects: %.500v", deletion.Namespace, err), nil
	}
	return "", err
}

// probeHolds returns the reasons why volumes could not be held. It asks the API server about one volume of each namespace.
func (r *run) probeHolds(ctx context.Context, volumes []app.Endangered) (obstacles []string, err error) {
	var samples []app.Endangered
	sampled := map[string]bool{}
	for _, v := range volumes {
		switch {
		case v.Obstacle != "":
			obstacles = append(obstacles, cannotHold(v.Name, v.Obstacle))
		case !sampled[v.Volume.Claim.Namespace]:
			samples, sampled[v.Volume.Claim.Namespace] = append(samples, v), true
		}
	}
	for _, v := range samples {
		obstacle, err := r.hold(ctx, v, true)
		if err != nil {
			return nil, err
		}
		if obstacle != "" {
			obstacles = append(obstacles, obstacle)
		}
	}
	return obstacles, nil
}

// turnedDown reports whether repeating a write would not help. A webhook that is down counts, because it is often the app's own.
func turnedDown(err error) bool {
	return kube.Rejected(err) || apierrors.IsNotFound(err) || (apierrors.IsInternalError(err) && strings.Contains(err.Error(), "webhook"))
}

// Diagnose checks that the worker can keep what an undo needs. A preview shows what else would refuse a deletion.
func (k *Kind) Diagnose(ctx context.Context, _ string) error {
	config := k.resolved()
	if len(config.Namespaces) == 0 || *config.UndoWindow == 0 {
		return nil
	}
	places := config.Namespaces
	if config.UndoNamespace != "" {
		places = []string{config.UndoNamespace}
	}
	for _, namespace := range places {
		if config.UndoNamespace == "" && kubeapp.NamespaceGone(ctx, k.Cluster, namespace) {
			continue
		}
		obstacle, err := probeSaving(ctx, k.Cluster, api.AppSaved{Operation: "doctor", Namespace: namespace})
		if err != nil || obstacle != "" {
			return cmp.Or(err, api.Refused("%s", obstacle))
		}
	}
	rules, err := deploy.UndoRules()
	if err != nil {
		return err
	}
	denied, err := k.Cluster.Denied(ctx, "", rules.Cluster)
	if len(denied) > 0 {
		return api.Refused("the worker may not %s%s", strings.Join(denied, ", "), howToPermitUndo)
	}
	return err
}
