# shellcheck shell=bash
unit "install: a private key in the CA bundle" internal/image/certificates.go 's/block.Type == "CERTIFICATE"/true/' ./internal/image OnlyCertificates
unit "install: another target's name" kube/install/values.go 's/; !taken \{/; !taken || true {/' ./kube/install KeepsItsTarget
unit "install: the release's other values" kube/install/values.go 's/helm.Merge\(current, file\)/helm.Merge(nil, file)/' ./kube/install RepeatingChangesOnly
unit "install: a Secret that is no pull secret" kube/install/secret.go 's/case secret.Type != /case false \&\& secret.Type != /' ./kube/install OnlyAPullSecret
unit "install: an image that the node has cached" kube/install/pull.go 's/corev1.PullAlways/corev1.PullIfNotPresent/' ./kube/install ThePullCheck
unit "install: permissions" kube/install/check.go 's/len\(problems\) > 0/false/' ./kube/install WouldStopHalfway
unit "install: the service account's pull secrets" kube/registry/sidecar/pull.go 's/append\(account.ImagePullSecrets, secret\)/append(own, secret)/' ./kube/registry/sidecar APullSecretJoins
bed "install: the proof of a pull" kube/install/apply.go 's/\{p.proveGate, p.proveWorker\}/{p.proveWorker}/' ./e2e InstallChangesNothing
bed "install: a release whose uninstall hook failed" kube/helm/release.go 's/, r.config.Releases.Update\(r.last\)//' ./e2e InstallIsRepeated
unit "install: a namespace that is not Drydock's" kube/install/print.go 's/live.Labels\[label\] != own/live == nil/' ./kube/install ManifestsHoldOnly
unit "install: a downgrade" kube/install/image.go 's/own.LessThan\(installed\)/own == installed/' ./kube/install AnOlderVersion
unit "install: the values of a failed upgrade" kube/helm/release.go 's/ \|\| failedHook\(revision\) == nil//' ./kube/helm ValuesComeFrom
unit "install: a tag for each build" internal/image/image.go 's/cmp.Or\(to.tag, own\), own/cmp.Or(to.tag, own)/' ./internal/image IsPushedWith
bed "install: schedules after an uninstallation" worker/uninstall.go 's/schedule.Name, true/schedule.Name, false/' ./e2e InstallIsRepeated
