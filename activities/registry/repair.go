package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/internal/registry/source"
)

// ExecutorRepair reads registry.RepairOptions.
const ExecutorRepair = "registry-repair"

const (
	repairSecretDir = "/var/run/drydock-repair"
	authoritiesKey  = "ca.crt"
	// RepairAuthorities is where ExecutorRepair finds the certificate authorities of the target's RepairSecret, if it has any.
	RepairAuthorities = repairSecretDir + "/" + authoritiesKey
)

var repairOperation = activities.Description[*Kind, api.RegistryRepairRequest, spec, api.RegistryRepairReport]{
	Help: "Mend damaged blobs and links, from other registries or by a quarantine",
	Plan: (*Kind).planRepair, Review: (*Kind).reviewRepair,
	Executor: runs(ExecutorRepair, (*target).repairInput),
}

func (c Config) validateRepair() error {
	for _, text := range c.RepairFrom {
		if err := source.Validate(text); err != nil {
			return api.BadInput("repairFrom: %v", err)
		}
	}
	switch {
	case c.RepairSecret == "":
	case len(validation.IsDNS1123Subdomain(c.RepairSecret)) > 0:
		return api.BadInput("repairSecret must be the name of a Secret in the registry's namespace")
	case len(c.RepairFrom) == 0:
		return api.BadInput("repairSecret holds the logins for the registries in repairFrom, and there are none; add them")
	}
	return nil
}

func (k *Kind) planRepair(
	ctx context.Context, r api.RegistryRepairRequest,
) (plan activities.Plan[spec, api.RegistryRepairReport], err error) {
	if r.Plan != "" {
		if err := k.checkRepairPlan(ctx, r); err != nil {
			return plan, err
		}
	}
	report := api.RegistryRepairReport{DryRun: r.DryRun, Warnings: []api.Warning{}}
	plan, err = planAccess(ctx, k, r.Target, access{readOnly: r.DryRun, stop: r.Stop}, report)
	if plan.Spec.PullThrough {
		return plan, registry.ErrCheckOfCache
	}
	if err != nil {
		return plan, err
	}
	return plan, k.checkRepairSecret(ctx, plan.Spec.Config)
}

// checkRepairSecret refuses a Secret that the executor's pod would wait for in vain, or could not use.
func (k *Kind) checkRepairSecret(ctx context.Context, c Config) error {
	if c.RepairSecret == "" {
		return nil
	}
	secret, err := k.Env.Cluster.CoreV1().Secrets(c.Namespace).Get(ctx, c.RepairSecret, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading Secret %s/%s: %w", c.Namespace, c.RepairSecret, err)
	}
	if err == nil && len(secret.Data[corev1.DockerConfigJsonKey])+len(secret.Data[authoritiesKey]) > 0 {
		return nil
	}
	return api.Refused("the target's repairSecret, Secret %[1]s/%[2]s, does not exist or has neither .dockerconfigjson nor ca.crt; "+
		"create it with: kubectl -n %[1]s create secret docker-registry %[2]s --docker-server HOST --docker-username USER "+
		"--docker-password PASSWORD", c.Namespace, c.RepairSecret)
}

// lendRepairSecret gives a repair's pod a reference to the Secret, so that no login is in the Job, its input or the ledger.
func (t *target) lendRepairSecret(pod *corev1.PodSpec) {
	if t.program.command != ExecutorRepair || t.Config.RepairSecret == "" {
		return
	}
	const volume = "drydock-repair"
	pod.Volumes = append(pod.Volumes, corev1.Volume{
		Name: volume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: t.Config.RepairSecret}},
	})
	c := &pod.Containers[0]
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: repairSecretDir, ReadOnly: true})
	c.Env = append(c.Env, corev1.EnvVar{Name: "REGISTRY_AUTH_FILE", Value: repairSecretDir + "/" + corev1.DockerConfigJsonKey})
}

// checkRepairPlan returns an error with a cause unless the request's plan is a whole dry run of a repair of its target.
func (k *Kind) checkRepairPlan(ctx context.Context, r api.RegistryRepairRequest) error {
	plan, err := activities.Load(ctx, k.Env.Ledger, r.Plan)
	if errors.Is(err, ledger.ErrNotFound) {
		return api.BadInput("there is no plan %s; give the ID of a dry run", r.Plan)
	} else if err != nil {
		return err
	}
	request, err := activities.RequestOf[api.RegistryRepairRequest](plan)
	switch {
	case err != nil || plan.Workflow != api.WorkflowRegistryRepair || !request.DryRun:
		return api.BadInput("operation %s is not a dry run of a repair, so it is no plan", r.Plan)
	case plan.Target != r.Target:
		return api.BadInput("plan %s is for target %s, not %s", r.Plan, plan.Target, r.Target)
	case plan.Status == nil || plan.Status.Outcome != api.OutcomeSucceeded:
		return api.Refused("dry run %s has not succeeded, so it is no plan; run another", r.Plan)
	}
	return k.Env.Ledger.CheckListWhole(ctx, plan.Operation)
}

func (t *target) repairInput(ctx context.Context, r api.RegistryRepairRequest) (registry.RepairOptions, error) {
	// A target's registry either has a gate that turned its cache off, or is restarted by the repair.
	options := registry.RepairOptions{DryRun: r.DryRun, Remote: t.pushesPaused(), From: t.Config.RepairFrom, CacheIsOff: true}
	if r.Plan == "" {
		return options, nil
	}
	options.Plan = registry.RepairPlan{}
	for record, err := range ledger.Items[api.RepairedFile](t.kind.Env.Ledger, r.Plan).All(ctx) {
		if err != nil {
			return options, err
		}
		options.Plan.Add(record.Value)
	}
	return options, nil
}

// reviewRepair asks for a window and for approval, because a repair overwrites and moves files, and makes content pullable.
func (k *Kind) reviewRepair(ctx context.Context, _ string, r api.RegistryRepairRequest) (activities.Review, error) {
	if r.DryRun {
		return activities.Review{}, nil
	}
	dry := r
	dry.DryRun = true
	return activities.Review{DryRun: dry, Read: func(dryRun *activities.Operation) (reviewed activities.Reviewed, err error) {
		report, err := activities.Succeeded[api.RegistryRepairReport](dryRun)
		if err != nil {
			return reviewed, err
		}
		bound := r
		bound.Plan = dryRun.ID
		reviewed.Request, reviewed.Summary = bound, repairSummary(r, report)
		page, err := ledger.Items[api.RepairedFile](k.Env.Ledger, dryRun.ID).Page(ctx, "")
		for _, file := range page.Items {
			if file.Action != api.RepairNone {
				reviewed.Details = append(reviewed.Details,
					fmt.Sprintf("%s %s: %s (%s)", file.Action, file.Path, file.Problem, strings.Join(file.Examples, ", ")))
			}
		}
		return reviewed, err
	}}, nil
}

func repairSummary(r api.RegistryRepairRequest, report api.RegistryRepairReport) string {
	if report.Changes() == 0 {
		return ""
	}
	text := fmt.Sprintf("Fetch %s, quarantine %s, restore %s, and delete %s from the quarantine. "+
		"A damaged blob whose fetch fails is quarantined.",
		english.Plural(int(report.Fetched), "blob", ""), english.Plural(int(report.Quarantined), "blob", ""),
		english.Plural(int(report.Linked), "link", ""), english.Plural(int(report.Discarded), "file", ""))
	if r.Stop {
		text += " The registry is stopped meanwhile."
	}
	return text
}
