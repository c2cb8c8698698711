# shellcheck shell=bash
collector=internal/registry
unit "collector: GitLab's lock file" $collector/collect.go 's/err := refuseDatabase\(ctx, s\); err != nil/err := refuseDatabase(ctx, s); false/' ./$collector GitLabsDatabase
unit "collector: a store that no tag accounts for" $collector/database.go 's/if p.opts.AllowMostlyUntagged \|\|/if true ||/' ./$collector NoTagAccountsFor
unit "collector: a repository with no tag left" $collector/graph/origin.go 's/len\(n.Repo.Tags\) > 0/n.Repo.LastTagged != 0/' ./$collector NoTagAccountsFor
unit "collector: what an interrupted run left" $collector/execute.go '/p.noteCondemned\(/d' ./$collector InterruptedRunLeft
unit "collector: attachments of any suffix" $collector/graph/subject.go 's/\{64\}\)\|sha256/{64})$|sha256/' ./$collector OnlyAttachments
unit "collector: a pin is an ordinary tag" $collector/graph/subject.go 's/subject != link/true/' ./$collector OnlyAttachments
unit "collector: the times of a copy" $collector/burst.go 's/copied: 2\*pushes <= changes/copied: false/' ./$collector CopiedStore
unit "collector: the times of copied directories" $collector/ranking.go 's/if tag.LostItsPulls\(\)/if false/' ./$collector OnlyTheTimesOfFiles
unit "collector: dates that images share" $collector/build_dates.go 's/ok && other != build.Source/ok \&\& other == ""/' ./$collector WithoutUsableDates
unit "collector: implausible dates" $collector/build_dates.go 's/if build.Time.Before.*\{/if build.Time.IsZero() {/' ./$collector WithoutUsableDates
unit "collector: since when pulls are known" $collector/evidence.go 's/if message != "" &&/if false \&\&/' ./$collector SinceWhenPulls
unit "collector: a time without a gate" $collector/pulls/record.go 's/if p.Lapsed\(now\) \{/if p.Since.IsZero() {/' ./$collector SinceWhenPulls
unit "collector: temporary files go" $collector/filesystem/remove.go 's/case !n.Gone \&\& /case false \&\& /' ./$collector CrashedWrite
unit "collector: an unfinished tag goes" $collector/filesystem/tag.go 's/finished > t.crashes/finished > 0/' ./$collector CrashedWrite
unit "collector: a tag that lost its link" $collector/filesystem/tag.go 's/finished > t.crashes/finished > 0 \&\& t.crashes == 0/' ./$collector LostItsLink
unit "collector: the limit of --keep-from" $collector/refs.go 's/r, maxRefsBytes\)/r, 1<<40)/' ./$collector StopsAtItsLimit
unit "collector: settings that may be misread" internal/misread/misread.go 's/; message != "" \{/; false {/' ./worker LogsTheWarningsOfItsConfiguration
unit "collector: aliases that multiply" internal/strictyaml/size.go 's/ \+ size$/ + 0*size/' ./worker 'AMistake/10:_with_its_aliases'
unit "retention: a tag that no rule judges" $collector/retention.go 's/return !some.judge\(tag\)/return false/' ./$collector JudgesOnlyItsTags
unit "retention: protected tags take no place" $collector/retention.go 's/ && !protected\[n\]//' ./$collector JudgesOnlyItsTags
unit "retention: a pull by digest is a use" $collector/retention.go 's/if n.State == graph.Present \{/if isTag(n) {/' ./$collector AbandonedRepository
unit "retention: --only leaves keepTags" $collector/rules.go 's/, KeepTags: r.KeepTags\}/}/' ./$collector OnlyLeaves
unit "retention: --free counts what is set aside" $collector/room.go 's/case purged\+r.AsideBytes >= r.GoalBytes:/case false:/' ./$collector FreeStopsOnce
unit "retention: --free out of reach" $collector/room.go 's/case p.opts.Approved != nil && /case /' ./$collector FreeOutOfReach
unit "retention: --free in a copied store" $collector/ranking_room.go 's/b.copied && len/false \&\& len/' ./$collector FreeRanksACopied
