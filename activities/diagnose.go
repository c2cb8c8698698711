package activities

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube"
)

// ReadTargets returns the configured targets, each with the operations that hold it and its last result.
func (a *Activities) ReadTargets(ctx context.Context) ([]api.Target, error) {
	targets := append([]api.Target{}, a.Targets...)
	owners, err := a.Ledger.Owners(ctx)
	if err != nil {
		return nil, err
	}
	for i := range targets {
		target, lock := &targets[i], TargetLock(targets[i].Name)
		for _, owner := range owners {
			if owner.Name == lock || strings.HasPrefix(owner.Name, lock+" ") {
				target.HeldBy = append(target.HeldBy, owner.Operation)
			}
		}
		if target.Last, err = a.Ledger.Last(ctx, target.Name); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// ReadCluster says which cluster the worker acts on.
func (a *Activities) ReadCluster(ctx context.Context) (api.Cluster, error) {
	cluster := api.Cluster{Name: a.ClusterName}
	if cluster.Name == "" && a.Cluster.Context != kube.InCluster {
		cluster.Name = a.Cluster.Context
	}
	var err error
	if cluster.ID, err = a.Cluster.ID(ctx); err != nil {
		cluster.Problem = err.Error()
	}
	return cluster, nil
}

// DiagnoseWorker runs the checks of "drydock doctor": the ledger, the cluster, and for each target the worker's
// permissions and the target itself.
func (a *Activities) DiagnoseWorker(ctx context.Context) ([]api.Finding, error) {
	var findings []api.Finding
	check := func(name, remedy string, do func(context.Context) error) bool {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		finding := api.Finding{Check: name}
		if err := do(ctx); err != nil {
			finding.Problem, finding.Remedy = err.Error(), remedy
		}
		findings = append(findings, finding)
		return finding.Problem == ""
	}
	if check("ledger", "check that its database is up, and the ledger section of the worker's configuration", a.Ledger.Ping) {
		findings = append(findings, a.liveWorkers(ctx)...)
		check("operations", `"drydock status ID" gives the reason and the command that resolves it`, a.noneNeedsAttention)
		check("room in the ledger", "until it has room, operations may wait or be refused", a.Ledger.CheckRoom)
		findings = append(findings, a.scheduleFindings(ctx)...)
	}
	reach := func(ctx context.Context) error {
		return a.Cluster.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error()
	}
	if !check("kubernetes", "check the worker's kubeconfig or service account, and its route to the API server", reach) {
		return findings, nil
	}
	for _, target := range a.Targets {
		remedy := fmt.Sprintf("add this target to the chart's values and run helm upgrade; "+
			"without the chart, grant the worker the rules in deploy/chart/rbac/common.yaml and %s.yaml", target.Kind)
		if check("permissions for "+target.Name, remedy, func(ctx context.Context) error { return a.permitted(ctx, target) }) {
			check("target "+target.Name, "fix that problem, or correct the target in the worker's configuration",
				func(ctx context.Context) error { return a.Kinds[target.Kind].Diagnose(ctx, target.Name) })
			findings = append(findings, a.targetVolume(ctx, target)...)
		}
	}
	apps := func(ctx context.Context) error { return a.Kinds[policy.Apps].Diagnose(ctx, "") }
	if a.Kinds[policy.Apps] != nil && check("undo of applications", "until that is fixed, a deletion needs --undo-window 0s", apps) {
		findings = findings[:len(findings)-1] // Most workers delete no applications, so only a problem is worth a line.
	}
	for _, target := range append(slices.Clip(a.Targets), api.Target{Name: policy.Apps, Kind: policy.Apps}) {
		findings = append(findings, a.diagnoseOverrides(ctx, target)...)
		if rule := a.Rules.Of(target.Kind, target.Name).Approval; rule != nil {
			check("approvals for "+target.Name, "until that is fixed, whatever needs approval is refused", func(ctx context.Context) error {
				_, _, err := a.seal(ctx, deploy.Approve, *rule, target.Namespace)
				return err
			})
		}
	}
	return findings, nil
}

func (a *Activities) noneNeedsAttention(ctx context.Context) error {
	waiting, err := a.Ledger.NeedingAttention(ctx)
	if err != nil || len(waiting) == 0 {
		return err
	}
	ids := make([]string, len(waiting))
	for i, op := range waiting {
		ids[i] = op.ID
	}
	return fmt.Errorf("these operations need attention: %s", strings.Join(ids, ", "))
}

func (a *Activities) permitted(ctx context.Context, target api.Target) error {
	rules, err := deploy.RulesFor(target.Kind)
	if err != nil {
		return err
	}
	here, err := a.Cluster.Denied(ctx, target.Namespace, rules.Namespaced)
	if err != nil {
		return err
	}
	everywhere, err := a.Cluster.Denied(ctx, "", rules.Cluster)
	var problems []string
	if len(here) > 0 {
		problems = append(problems, fmt.Sprintf("in namespace %s the worker may not %s", target.Namespace, strings.Join(here, ", ")))
	}
	if len(everywhere) > 0 {
		problems = append(problems, "cluster-wide the worker may not "+strings.Join(everywhere, ", "))
	}
	if err == nil && problems != nil {
		err = api.Refused("%s", strings.Join(problems, "; "))
	}
	return err
}
