# shellcheck shell=bash
unit "attach: a registry with a database" kube/registry/registry.go 's/refusal != nil/refusal != nil \&\& false/' ./kube/registry TruthIsInADatabase
unit "attach: a database behind another refusal" kube/registry/products.go 's/all = append\(all, r.allConfigs\(ctx, spec\)...\)//' ./kube/registry TruthIsInADatabase
unit "attach: the file that an image reads" kube/registry/configfile.go 's/case official && len.*/case true:/' ./kube/registry FindsTheFile
unit "attach: settings that the registry contradicts" kube/registry/sidecar/baseline.go 's/case secure && registry/case false \&\& registry/' ./kube/registry/sidecar Contradicts
unit "attach: the trial of the new pod" kube/rollout/trial.go 's/c.tryPod\(ctx, c.after\)/c.tryPod(ctx, c.before.Template)/' ./kube/rollout TriedFirst
unit "attach: the quota" kube/rollout/quota.go 's/needed.Cmp\(limit\) > 0/false/' ./kube/rollout AQuotaCounts
unit "attach: the answers afterwards" kube/rollout/change.go 's/c.Check == nil/true/' ./kube/rollout DoesNotServeIsTakenBack
unit "attach: the way back" kube/rollout/change.go 's/return c.revert\(ctx, s\)/return nil/' ./kube/rollout DoesNotServeIsTakenBack
unit "attach: the way back after Ctrl-C" kube/rollout/change.go 's/ctx = context.WithoutCancel\(ctx\)//' ./kube/rollout Interrupted
unit "attach: a StatefulSet's stuck pod" kube/rollout/await.go 's/s.Set == nil \|\| !s.observed/true/' ./kube/rollout DoesNotServeIsTakenBack
bed "attach: a LimitRange and a quota" kube/rollout/plan.go 's/!skipTrial/false/' ./e2e RegistryAttachFitsTheNamespace
bed "attach: the registry's content afterwards" kube/registry/sidecar/attach.go 's/restart.Check = a.baseline.check//' ./e2e RegistryThatAnswersDifferently
unit "shape: a writer in another namespace" kube/volume/writers.go 's/Pods\(v.searchedNamespace\(\)\)/Pods("ns")/' ./kube/volume Writers
unit "shape: a writer behind a PVC" kube/volume/volume.go 's/path: behind\[pvc.ClaimName\]/path: ""/' ./kube/volume Writers
unit "shape: a gate in another namespace" kube/registry/sidecar/certify.go 's/pod.Namespace != d.Namespace/false/' ./kube/registry/sidecar AnotherNamespace
unit "shape: replicas with a PVC each" kube/registry/sidecar/live.go 's/count > 1/false/' ./activities/registry Shape
unit "shape: a host path on two nodes" kube/registry/sidecar/live.go 's/len\(nodes\) > 1/false/' ./activities/registry Shape
unit "shape: a restart on another node" kube/registry/sidecar/live.go 's/len\(nodes.Items\) == 1/nodes != nil/' ./activities/registry Shape
unit "shape: a descriptor cache in Redis" activities/registry/stop.go 's/case live.CachesInRedis\(\)/case false/' ./activities/registry Shape
unit "shape: another writer of a stopped store" activities/registry/stop.go 's/!t.stop.Set.Owns\(&pod\)/false/' ./activities/registry Shape
unit "shape: a pull-through cache beside a gate" internal/registry/collect.go 's/write \&\& !vouched/false/' ./internal/registry NotChangedBesideAGate
unit "shape: a registry that is no longer a cache" internal/registry/pullthrough.go 's/configured != nil/configured != nil \&\& *configured/' ./internal/registry LosesItsNewestTag
unit "attach: the only login" kube/registry/sidecar/attach.go 's/!live.Pod.HostNetwork/true/' ./kube/registry/sidecar OnlyLogin
unit "shape: the images of a rollback" kube/images.go 's/imagesIn\(o.Data.Raw\)/nil/' ./kube RollbackNeeds
unit "shape: a registry that would not come back" kube/registry/sidecar/stop.go 's/if serving < 0/if true/' ./activities/registry WouldNotComeBack
unit "shape: a stopped workload that does not serve" workflows/restore.go 's/!verdict.Returning/true/' ./workflows DoesNotServeAgain
