# shellcheck shell=bash
unit "list: a child that needs attention" internal/ledger/list.go '/AND operations.attention IS NULL/d' ./internal/ledger SQLite/a_list_hides
unit "list: a child that outlives its parent" internal/ledger/list.go 's/parent.phase <> \?/parent.id <> ?/' ./internal/ledger SQLite/a_list_hides
unit "list: a claimed parent hides no removal" internal/ledger/list.go 's/AND \(operations.workflow IN/AND (1 = 1 OR operations.workflow IN/' ./internal/ledger SQLite/a_list_hides
unit "logs: half a line is held back" internal/podlog/part.go 's/!line.Open && //' ./internal/podlog EachLineOnce
unit "logs: lines that share a time" internal/podlog/lines.go 's/counts\[stamp\]\+\+/counts[stamp] = 1/' ./internal/podlog EachLineOnce
unit "logs: a gap is announced" internal/podlog/part.go 's/if !u.found \{/if false {/' ./internal/podlog MayBeMissing
unit "schedule: no override" api/schedule.go 's/if s.overrides\(\)/if false/' ./api ScheduleNeverCarries
unit "schedule: its request is planned" activities/schedule_check.go 's/_, err = planOf\(ctx, kind, request\)/err = ctx.Err()/' ./activities ScheduleIsPlanned
