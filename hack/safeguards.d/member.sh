# shellcheck shell=bash
bed "member: the quorum" internal/member/verdict.go 's/s.Healthy < quorum/false/' ./e2e MemberEtcdWaitsWhileAnotherIsDown
bed "member: the PVC's UID" activities/member/release.go 's/byUID\(r.ClaimUID\)/metav1.DeleteOptions{}/' ./e2e MemberClaimIsDeletedOnlyAfterTheProof
unit "member: a restart while another is down" kube/member/change.go 's/!attached && restart/!attached \&\& false \&\& restart/' ./kube/member NoMemberIsRestarted
bed "member: a replacement with data of its own" internal/member/valkey/join.go 's/why != ""/why != "" \&\& false/' ./e2e MemberValkeyServerWithDataOfItsOwn
unit "member: a learner with the only copy" internal/member/verdict.go 's/s.Healthy == 0/false/' ./internal/member LearnerIsRemovedOnly
unit "member: a second voter while one is missing" internal/member/verdict.go 's/ && !requested:/ \&\& false:/' ./internal/member GuardRemovesNoVoter
bed "member: a missing replacement is noticed" internal/member/vacancy.go 's/case s.Members == 0:/case true:/' ./e2e MemberEtcdLosesNoSecondVoter
bed "member: the replacement's functions" internal/member/valkey/join.go 's/copyFunctions\(ctx, c.peers,/copyFunctions(ctx, nil,/' ./e2e MemberValkeyFunctionsAndUsers
