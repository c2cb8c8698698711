# shellcheck shell=bash
unit "rules: Take checks the approval itself" activities/rules.go 's/p, err = a.approved\(ctx, op, review, p\)/_ = a.approved/' ./workflows TakeRefuses
unit "rules: the windows" activities/rules.go 's/if !open \{/if !open \&\& false {/' ./workflows OnlyWhatDestroys
unit "rules: a late scheduled run" activities/rules.go 's/if why != nil/if false \&\& why != nil/' ./workflows FarTooLate
unit "rules: a scheduled run that is delayed later" activities/rules.go 's/due == nil \|\| err/true || err/' ./workflows DelayedAfter
unit "rules: windows spare harmless scheduled runs" internal/policy/window.go 's/!open && disruptive/!open/' ./workflows HarmlessScheduled
unit "rules: the default maxDelay needs no window" internal/policy/window.go 's/if disruptive \{/if disruptive \&\& r.Windows != nil {/' ./workflows FarTooLate
unit "rules: a stop needs a window" activities/rules.go 's/ \|\| r.Stops//' ./workflows StopsAWorkload
unit "rules: a misread request" activities/operation.go 's/why != nil && proposed == nil/why != nil \&\& false/' ./workflows MisreadRequest
unit "rules: a misread setting" worker/config.go 's/misread.Settings\(written\)/misread.Settings(nil)/' ./worker Misreading
unit "rules: a misread flag" cmd/drydock/internal/cli/root.go 's/^\trefuseMisreadFlags.*//' ./cmd/drydock/internal/cli Misreading
unit "rules: periods are sent in seconds" api/period.go 's/"%s":"%ds"`, match\[1\], 60\*/"%s":"%dm"`, match[1], /' ./internal/misread SixMinutes
unit "rules: approvers see warnings" activities/review.go 's/warningsOf\(dryRun\), r.Notes/r.Notes/' ./activities ApproversSee
unit "rules: a clone needs its source's approval" activities/rules.go 's/review.Source != ""/false/' ./workflows ApprovalOfItsSource
unit "rules: rare heartbeats in long waits" activities/interceptor.go 's/info.HeartbeatTimeout > time.Minute/false/' ./activities LongWaits
unit "rules: the window at the drain step" activities/steps.go 's/!by.IsZero\(\)/false/' ./workflows DrainDoesNotBegin
unit "rules: a collection's caps" internal/registry/collect.go 's/case tooMuch != nil/case false/' ./internal/registry PassesACap
unit "rules: only approved manifests" internal/registry/mark.go 's/ \|\| !p.opts.PlannedAt.IsZero\(\) && isManifest\(n\)//' ./internal/registry ApprovedPlan
unit "rules: ages count from the plan" internal/registry/plan.go 's/!at.IsZero\(\)/false/' ./internal/registry ApprovedPlan
unit "rules: a purge covers only earlier collections" internal/registry/aside.go 's/p.opts.PlannedAt.IsZero\(\)/true/' ./internal/registry ApprovedPurge
unit "rules: a timer must be due" activities/postgres/rules.go 's/ && due\(restore\), err/, err/' ./activities/postgres OnlyATimer
unit "rules: pruning keeps unsent events" activities/prune.go 's/needs.events\[op.ID\]/false/' ./activities Pruning
unit "rules: a pruned ID stays used" internal/ledger/operation.go 's/return l.CheckNotPruned.*/return nil/' ./internal/ledger .
unit "rules: a filled-in user is the workload's" kube/security.go 's/l.Owners == nil/true/' ./kube FilledInOwners
unit "rules: an executor stays on its node" kube/compare.go 's/if !staysOnItsNodes/if false \&\& !staysOnItsNodes/' ./kube NoSettingAllows
bed "rules: a decision counts for one plan" kube/approval/approval.go 's/data\["digest"\] != b.Digest\(\)/false/' ./e2e ApprovalHasNoSubstitute
bed "rules: the policy stayed in force" kube/approval/approval.go 's/now != seal/now == "" \&\& seal == ""/' ./e2e ApprovalHasNoSubstitute
bed "rules: each person counts once" kube/approval/approval.go 's/other.Name == d.Name/false/' ./e2e OnlyAsTwoPeopleApproved
unit "rules: an operation says whether it destroys" activities/description.go 's/case \(d.Review == nil\) != d.DestroysNothing/case false/' ./activities IncompleteDescription
unit "override: Take checks the grant itself" activities/approval.go 's/p.Override != nil && tally.Override == nil/false/' ./workflows OverrideCountsOnly
unit "override: an approver cannot grant one" kube/approval/approval.go 's/\{\{deploy.Override,/{{deploy.Approve,/' ./workflows OverrideCountsOnly
unit "override: bound to its ID" activities/override.go 's/ \|\| op.Run != run//' ./workflows OverrideCannotBeAdded
unit "override: never on a schedule" activities/operation.go 's/override != "" && !in.Due.IsZero\(\)/false/' ./workflows ScheduledRunCannotHave
unit "override: only what was granted" internal/policy/override.go 's/return slices.Contains\(lifts, lift\)/return true/' ./internal/policy OverrideExcusesOnly
unit "exempt: the real run is checked again" internal/registry/exempt.go 's/why != "" \{/why == "-" {/' ./internal/registry OnlyASmallRun
unit "exempt: untagged images count" internal/registry/exempt.go '/amount.Tags\+\+/d' ./internal/registry OnlyASmallRun
unit "exempt: each image is set aside" internal/registry/exempt.go 's/!p.aside.saved\[n\]/false/' ./internal/registry OnlyASmallRun
unit "exempt: no earlier window gives way" internal/registry/exempt.go 's/len\(p.aside.gaveWay\) > 0/false/' ./internal/registry ExemptRunEndsNo
unit "exempt: the target's own settings" activities/registry/exempt.go 's/ \|\| !hasOwnSettings\(r\)//' ./activities/registry CanBeExempt
bed "exempt: an exemption is no yes" activities/registry/collection.go 's/ && threshold\(plan.Spec.Config, rules, r\) == nil//' ./e2e ApprovalExemptsOnly
