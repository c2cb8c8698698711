# Prometheus alert rules for Drydock's workers and gates. The chart's PrometheusRule is made from this one group.
groups:
  - name: drydock
    rules:
      - alert: DrydockOperationNeedsAttention
        expr: max by (target) (drydock_operations_needing_attention) > 0
        labels: {severity: critical}
        annotations:
          summary: An operation on {{ $labels.target }} needs a person's decision, and keeps the target's writers paused until then.
          description: Run "drydock list --running", and then "drydock status ID" for the remedy.

      # Raise the threshold for a target whose work takes longer than this.
      - alert: DrydockAdmissionStaysClosed
        expr: max by (target) (drydock_admission_closed_for_seconds) > 30 * 60
        labels: {severity: warning}
        annotations:
          summary: An operation has been running on {{ $labels.target }} for over 30 minutes, and may be keeping its writers paused.
          description: Run "drydock list --running", and then "drydock status ID" to see what it waits for.

      # A run that fails raises DrydockOperationFailed instead.
      - alert: DrydockScheduledRunWasRefused
        expr: max by (target, schedule) (drydock_schedule_refused) > 0
        labels: {severity: warning}
        annotations:
          summary: The latest run of schedule {{ $labels.schedule }} was refused.
          description: Run "drydock doctor" for the reason.

      - alert: DrydockScheduleWithholdsSpace
        expr: sum by (target, schedule) (max by (target, schedule, reason) (drydock_schedule_withheld_bytes))
        labels: {severity: warning}
        annotations:
          summary: Schedule {{ $labels.schedule }} leaves {{ $value | humanize1024 }}B in registry {{ $labels.target }} that it may not remove yet.
          description: Run "drydock doctor" to see what to set.

      # This suits a daily schedule. The metric is 0 until the first success, so "for" gives a new schedule a day to run.
      - alert: DrydockScheduleHasNoRecentSuccess
        expr: |
          time() - max by (target, schedule) (drydock_schedule_last_success_timestamp_seconds) > 26 * 3600
          unless on (target, schedule) drydock_schedule_refused > 0
        for: 25h
        labels: {severity: warning}
        annotations:
          summary: Schedule {{ $labels.schedule }} has not succeeded for two days.

      # This suits a nightly drill. A target whose drills have all failed has the age +Inf.
      - alert: DrydockBackupsAreUnproven
        expr: min by (target) (drydock_postgres_drill_age_seconds) > 50 * 3600
        labels: {severity: warning}
        annotations:
          summary: No drill has restored the backups of {{ $labels.target }} in the last two days.
          description: Run "drydock list --target {{ $labels.target }}" to see why the latest drills failed.

      # Dry runs and the parts of an operation fail with other outcomes, and so raise no alert.
      # The counter first appears with the value 1, which increase() misses. The second clause catches that first failure.
      - alert: DrydockOperationFailed
        expr: |
          increase(drydock_operations_total{outcome="failed"}[1h]) > 0
          or (drydock_operations_total{outcome="failed"} unless drydock_operations_total{outcome="failed"} offset 1h)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.operation }} on {{ $labels.target }} failed."

      # This needs the gates' metrics, from the port "gate-metrics" of the registry's pods.
      - alert: DrydockRegistryVolumeIsFillingUp
        expr: drydock_gate_volume_free_bytes / drydock_gate_volume_capacity_bytes < 0.15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The volume of the registry at {{ $labels.instance }} has only {{ $value | humanizePercentage }} free.
          description: Run "drydock registry usage TARGET" to see where the space is.

      - alert: DrydockHasNoWorker
        expr: absent(drydock_operations_needing_attention)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No Drydock worker is reporting metrics. Without a worker, no operation can continue or be recovered.
