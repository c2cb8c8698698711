# shellcheck shell=bash
bed "app: the check before each wave" activities/app/wave.go '/objections = app.Guard/d' ./e2e AppDeletionChecksAgainBeforeEachWave
bed "app: the UID of a delete" kube/app/delete.go 's/metav1.NewPreconditionDeleteOptions\(e.UID\)/\&metav1.DeleteOptions{}/' ./e2e AppDeletionChecksAgainBeforeEachWave
bed "app: waiting for a workload's pods" kube/app/delete.go 's/PropagationForeground/PropagationBackground/' ./e2e AppDeletionWaitsForAPod
bed "app: keeping a conversion backend" internal/app/controllers.go '/^func \(c \*controllers\) keepBackend/ a if n.GroupKind == CRD { return }' ./e2e AppDeletionKeepsItsOrder/conversion
bed "app: doubting an API that is down" internal/app/world.go 's/if !leaving\(group\)/if false/' ./e2e AppObjectsOfAnAPIThatIsDownAreUnknown
unit "app: another deployer's objects" internal/app/ownership.go 's/if !p.own\[d\] && !operated/if operated \&\& !p.own[d]/' ./internal/app AnAdoptedObjectIsAnotherApps
unit "app: a release that has lost every object" internal/app/ownership.go 's/!s.deployed\[neighbour\]/false/' ./internal/app WhichDeployersAreTheApps
unit "app: releases of one name" internal/app/ownership.go 's/append\(namesakes, (requested|near)\.\.\.\)/append(namesakes, all...)/' ./internal/app WhichDeployersAreTheApps
unit "app: an adoption after the plan" internal/app/consent.go 's/e.Deployers != nil/false/' ./internal/app AnAdoptionAfterThePlan
unit "app: a label that asks to keep" internal/app/marks.go 's/mark.alsoLabel &&/false \&\&/' ./internal/app OnlyAMarkThatAsksForIt
unit "app: a mark in the manifest" internal/app/reach.go 's/case want.Ref.Keep:/case false:/' ./internal/app AMarkInTheManifestAlone
unit "app: a new mark on a volume" internal/app/consent.go 's/case volume.Keep != "":/case false:/' ./internal/app ANewMarkOnAVolume
unit "app: Kubernetes' own roles" internal/app/system.go 's/slices.Contains\(boundRoles, meta.Name\)/false/' ./internal/app OnlyKubernetesOwnObjects
unit "app: a repeated key in a manifest" internal/app/manifest/parse.go 's/yaml.Unmarshal\(/yaml.UnmarshalStrict(/' ./internal/app/manifest RepeatedKeysAreRead
unit "app: a name that is not a string" internal/app/manifest/objects.go 's/if !isString /if false \&\& !isString /' ./internal/app/manifest ANameIsNeverRespelt
unit "app: an alias cycle" internal/strictyaml/size.go 's/&& !ended/\&\& false \&\& !ended/' ./internal/app/manifest WhatWouldExhaustTheReader/a_cycle_in_a_body
unit "app: an alias bomb" internal/strictyaml/size.go 's/if b.used > /if false \&\& b.used > /' ./internal/app/manifest WhatWouldExhaustTheReader/many_small_bombs
unit "app: a kept object that gains an owner" internal/app/consent.go 's/ && !g.kept\[o.UID\]//' ./internal/app AKeptObjectThatGainsAnOwner
unit "app: a copy of the label of Kubernetes' roles" internal/app/system.go 's/return byAPIServer && /return meta.Labels["kubernetes.io\/bootstrapping"] != "" || byAPIServer \&\& /' ./internal/app OnlyKubernetesOwnObjects
unit "app: the record of a release with unseen objects" internal/app/release.go 's/if unseen &&/if false \&\&/' ./internal/app ReleaseKeepsItsRecord
unit "app: the PVCs of a StatefulSet that stays" internal/app/users.go 's/len\(set.ClaimPrefixes\) == 0/true/' ./internal/app ReleaseKeepsTheClaims
unit "app: a release with the app's name" internal/app/ownership.go 's/return d.Tool == helm \}/return false }/; s/if s.Release.Name != "" \{/if false {/' ./internal/app ReleaseIsTheApp
bed "app: a release that was upgraded after the plan" internal/app/plan.go 's/p.judgeRelease\(\)//' ./e2e AppHelmReleaseIsDeletedFromItsRecord
unit "app: what a staying workload uses" internal/app/reach.go '/p.spareUsed\(\)/d' ./internal/app WhatAStayingWorkloadUses
unit "app: a new user before a wave" internal/app/consent.go 's/case g.usedBy\[o\] != nil:/case false:/' ./internal/app WhatAStayingWorkloadUses
unit "app: any resource policy" internal/app/marks.go 's/\{key: helmPolicy\}/{key: helmPolicy, value: "keep"}/' ./internal/app OnlyAMarkThatAsksForIt
unit "app: a Flux resource that would prune" internal/app/deployer.go 's/if !prunes /if true || !prunes /' ./internal/app AFluxResourceStays
bed "app: copies in two namespaces" activities/app/scope.go 's/case len\(homes\) > 1/case false/' ./e2e AppDeletionIsSafeByDefault/copies
bed "app: the namespace in a Helm record" internal/app/manifest/helm.go 's/cmp.Or\(stored.Namespace, namespace\)/namespace/' ./e2e AppDeletionIsSafeByDefault/record_in
bed "app: delete hooks" activities/app/plan.go 's/CheckConsent\(r.request\)/CheckCascade(r.request.Cascade)/' ./e2e AppDeletionIsSafeByDefault/delete_hooks
bed "app: older revisions" activities/app/helm.go '/rel.older.Add\(revision\)/d' ./e2e AppDeletionIsSafeByDefault/objects_of_older
bed "app: steps without a Job" cmd/drydock/internal/cli/progress.go 's/ownTitles\[status.Operation\]/ownTitles[""]/' ./e2e AppDeletionIsSafeByDefault/the_question
bed "app: the question names the volumes" api/app_text.go 's/case volumes == "":/case true:/' ./e2e AppDeletionIsSafeByDefault/the_question
unit "app: saving what goes by cascade" internal/app/saved.go '/^\t\taddFollowers\(o, e.Wave\)/d' ./internal/app WhatGoesByCascadeIsSaved
unit "app: saving in a namespace that goes" internal/app/saved.go 's/if deleted\[namespace\]/if false/' ./internal/app SavedOnlyInANamespaceThatStays
unit "app: a volume that goes with its owner" internal/app/saved.go 's/planned\[owner.UID\] != nil/false/' ./internal/app WhichVolumesMustBeHeld
unit "app: a volume that an earlier deletion holds" internal/app/reach.go '/p.spareHeld\(\)/d' ./internal/app AnEarlierDeletionHolds
unit "app: saved objects that were changed" kube/app/saved/objects.go 's/checksum\(data\) != batch.SHA256/false/' ./kube/app/saved GoneOrChanged
unit "app: purging another volume" kube/app/saved/purge.go 's/volume.UID != hold.Volume/false/' ./kube/app/saved PurgeSpares
unit "app: purging a volume that was bound again" kube/app/saved/purge.go 's/volume.Spec.ClaimRef.UID != hold.Claim/false/' ./kube/app/saved PurgeSpares
unit "app: purging a volume that was to stay" kube/app/saved/purge.go 's/case hold.Policy != /case false \&\& hold.Policy != /' ./kube/app/saved PurgeSpares
unit "app: a purge during an undo" activities/app/purge.go 's/case deletion.State == api.AppSavedUndoing:/case false:/' ./workflows AppPurgeThatClaims
unit "app: a purge before its time" activities/app/purge.go 's/> skew:/> skew \&\& false:/' ./workflows AppPurgeThatClaims
