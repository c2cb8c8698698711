# shellcheck shell=bash
unit "attach: a registry with a database" kube/distribution/registry.go 's/refusal != nil/refusal != nil \&\& false/' ./kube/distribution TruthIsInADatabase
unit "attach: a database behind another refusal" kube/distribution/products.go 's/all = append\(all, r.allConfigs\(ctx, spec\)...\)//' ./kube/distribution TruthIsInADatabase
unit "attach: the file that an image reads" kube/distribution/configfile.go 's/case official && len.*/case true:/' ./kube/distribution FindsTheFile
unit "attach: settings that the registry contradicts" kube/sidecar/baseline.go 's/case secure && registry/case false \&\& registry/' ./kube/sidecar Contradicts
unit "attach: the trial of the new pod" kube/internal/rollout/trial.go 's/c.tryPod\(ctx, c.after\)/c.tryPod(ctx, c.before.Template)/' ./kube/internal/rollout TriedFirst
unit "attach: the quota" kube/internal/rollout/quota.go 's/needed.Cmp\(limit\) > 0/false/' ./kube/internal/rollout AQuotaCounts
unit "attach: the answers afterwards" kube/internal/rollout/change.go 's/c.Check == nil/true/' ./kube/internal/rollout DoesNotServeIsTakenBack
unit "attach: the way back" kube/internal/rollout/change.go 's/return c.revert\(ctx, s\)/return nil/' ./kube/internal/rollout DoesNotServeIsTakenBack
unit "attach: the way back after Ctrl-C" kube/internal/rollout/change.go 's/ctx = context.WithoutCancel\(ctx\)//' ./kube/internal/rollout Interrupted
unit "attach: a StatefulSet's stuck pod" kube/internal/rollout/await.go 's/s.Set == nil \|\| !s.observed/true/' ./kube/internal/rollout DoesNotServeIsTakenBack
bed "attach: a LimitRange and a quota" kube/internal/rollout/plan.go 's/!skipTrial/false/' ./e2e RegistryAttachFitsTheNamespace
bed "attach: the registry's content afterwards" kube/sidecar/attach.go 's/restart.Check = a.baseline.check//' ./e2e RegistryThatAnswersDifferently
unit "shape: a writer in another namespace" internal/volume/writers.go 's/Pods\(v.searchedNamespace\(\)\)/Pods("ns")/' ./internal/volume Writers
unit "shape: a writer behind a PVC" internal/volume/volume.go 's/= behind\[pvc.ClaimName\]/= ""/' ./internal/volume Writers
unit "shape: a gate in another namespace" kube/sidecar/certify.go 's/pod.Namespace != d.Namespace/false/' ./kube/sidecar AnotherNamespace
unit "shape: replicas with a PVC each" kube/sidecar/live.go 's/count > 1/false/' ./activities/registry Shape
unit "shape: a host path on two nodes" kube/sidecar/live.go 's/len\(nodes\) > 1/false/' ./activities/registry Shape
unit "shape: a restart on another node" kube/sidecar/live.go 's/len\(nodes.Items\) == 1/nodes != nil/' ./activities/registry Shape
unit "shape: a descriptor cache in Redis" activities/registry/stop.go 's/case live.CachesInRedis\(\)/case false/' ./activities/registry Shape
unit "shape: another writer of a stopped store" activities/registry/stop.go 's/!t.stop.Set.Owns\(&pod\)/false/' ./activities/registry Shape
unit "shape: a pull-through cache beside a gate" internal/registry/collect.go 's/write \&\& !vouched/false/' ./internal/registry NotChangedBesideAGate
unit "shape: a registry that is no longer a cache" internal/registry/pullthrough.go 's/configured != nil/configured != nil \&\& *configured/' ./internal/registry LosesItsNewestTag
unit "attach: the only login" kube/sidecar/attach.go 's/!live.Pod.HostNetwork/true/' ./kube/sidecar OnlyLogin
unit "shape: the images of a rollback" kube/images.go 's/imagesIn\(o.Data.Raw\)/nil/' ./kube RollbackNeeds
unit "shape: a registry that would not come back" kube/sidecar/stop.go 's/if serving < 0/if true/' ./activities/registry WouldNotComeBack
unit "shape: a stopped workload that does not serve" workflows/restore.go 's/!verdict.Returning/true/' ./workflows DoesNotServeAgain
