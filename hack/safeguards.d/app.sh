# shellcheck shell=bash
bed "app: the check before each wave" activities/app/wave.go '/objections = rules.Guard/d' ./e2e AppDeletionChecksAgainBeforeEachWave
bed "app: the UID of a delete" kube/teardown/delete.go 's/metav1.NewPreconditionDeleteOptions\(e.UID\)/\&metav1.DeleteOptions{}/' ./e2e AppDeletionChecksAgainBeforeEachWave
bed "app: waiting for a workload's pods" kube/teardown/delete.go 's/PropagationForeground/PropagationBackground/' ./e2e AppDeletionWaitsForAPod
bed "app: keeping a conversion backend" internal/app/controllers.go '/^func \(c \*controllers\) keepBackend/,/^}/ s/until = rankBackends/return/' ./e2e AppDeletionKeepsItsOrder/conversion
bed "app: doubting an API that is down" internal/app/world.go 's/if !leaving\(group\)/if false/' ./e2e AppObjectsOfAnAPIThatIsDownAreUnknown
