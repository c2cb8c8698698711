# shellcheck shell=bash
# A restore of PostgreSQL is judged harmless by the phases in its log, so a phase must be written before its work begins.
unit "progress: a phase is logged before it begins" internal/progress/relay.go 's/if begins \{/if begins \&\& false {/' ./internal/progress EachPhaseBeforeItsWork
