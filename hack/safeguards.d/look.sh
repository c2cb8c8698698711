# shellcheck shell=bash
unit "program: a dynamic one" internal/program/program.go 's/segment.Type == elf.PT_INTERP/false/' ./internal/program BadInput
unit "program: a checkout at another commit" internal/program/build.go 's/now != revision/false/' ./internal/program SameCommit
unit "program: a version with other source" internal/program/build.go 's/if main.Sum != ""/if false/' ./internal/program SameSource
unit "look: the program's hash" kube/registry/look/send.go 's/got != want/got != want \&\& false/' ./kube/registry/look ArrivesUnchanged
unit "look: a read-only mount" kube/registry/look/plan.go 's/NodeName\), true\)/NodeName), false)/' ./kube/registry/look OnlyReads
unit "look: a read-only volume" kube/registry/look/plan.go 's/claim.ReadOnly = true//' ./kube/registry/look OnlyReads
unit "look: the Job's deadline" kube/registry/look/plan.go 's/ActiveDeadlineSeconds: [^,]*,//' ./kube/registry/look OnlyReads
unit "look: no writer to a bucket" kube/registry/users.go 's/slices.Equal\(c.Command, LookCommand\)/false/' ./kube/registry UsersAreFound
unit "look: a ReplicaSet that is not adopted" kube/registry/sidecar/replicaset.go 's/err == nil && selector/err == nil || selector/' ./kube/registry/sidecar BareReplicaSet
