# Unit tests of the alert rules. Run them with: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 10m
tests:
  - interval: 1m
    input_series:
      - {series: 'drydock_schedule_last_success_timestamp_seconds{target="demo",schedule="demo.stale"}', values: 0+0x3200}
      - {series: 'drydock_schedule_last_success_timestamp_seconds{target="demo",schedule="demo.fresh"}', values: 0+60x3200}
      - {series: 'drydock_operations_total{operation="RegistryGC",target="demo",outcome="failed"}', values: _x100 1+0x200}
      - {series: 'drydock_admission_closed_for_seconds{target="demo"}', values: 0+60x60 0+0x60}
      - {series: 'drydock_gate_volume_free_bytes{instance="registry:5002"}', values: 50+0x60 5+0x60}
      - {series: 'drydock_gate_volume_capacity_bytes{instance="registry:5002"}', values: 100+0x121}
      - {series: 'drydock_postgres_drill_age_seconds{target="stale"}', values: 0+60x3200}
      - {series: 'drydock_postgres_drill_age_seconds{target="fresh"}', values: 600+0x3200}
    alert_rule_test:
      - {alertname: DrydockBackupsAreUnproven, eval_time: 49h}
      - alertname: DrydockBackupsAreUnproven
        eval_time: 51h
        exp_alerts:
          - exp_labels: {severity: warning, target: stale}
            exp_annotations:
              summary: No drill has restored the backups of stale in the last two days.
              description: Run "drydock list --target stale" to see why the latest drills failed.
      - {alertname: DrydockRegistryVolumeIsFillingUp, eval_time: 60m}
      - alertname: DrydockRegistryVolumeIsFillingUp
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "registry:5002"}
            exp_annotations:
              summary: The volume of the registry at registry:5002 has only 5% free.
              description: Run "drydock registry usage TARGET" to see where the space is.
      - {alertname: DrydockAdmissionStaysClosed, eval_time: 20m}
      - alertname: DrydockAdmissionStaysClosed
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, target: demo}
            exp_annotations:
              summary: An operation has been running on demo for over 30 minutes, and may be keeping its writers paused.
              description: Run "drydock list --running", and then "drydock status ID" to see what it waits for.
      - {alertname: DrydockAdmissionStaysClosed, eval_time: 80m}
      - alertname: DrydockScheduleHasNoRecentSuccess
        eval_time: 52h
        exp_alerts:
          - exp_labels: {severity: warning, target: demo, schedule: demo.stale}
            exp_annotations: {summary: Schedule demo.stale has not succeeded for two days.}
      - alertname: DrydockOperationFailed
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, target: demo, operation: RegistryGC, outcome: failed}
            exp_annotations: {summary: RegistryGC on demo failed.}
      - {alertname: DrydockOperationFailed, eval_time: 4h}
  - interval: 1m
    input_series:
      - {series: 'drydock_schedule_last_success_timestamp_seconds{target="demo",schedule="demo.nightly"}', values: 0+0x3200}
      - {series: 'drydock_schedule_refused{target="demo",schedule="demo.nightly",instance="a"}', values: 0+0x179 1+0x3020}
      - {series: 'drydock_schedule_refused{target="demo",schedule="demo.nightly",instance="b"}', values: 0+0x179 1+0x3020}
      - {series: 'drydock_schedule_withheld_bytes{target="demo",schedule="weekly",reason="no-rule",instance="a"}', values: _x179 2048+0x60}
      - {series: 'drydock_schedule_withheld_bytes{target="demo",schedule="weekly",reason="no-rule",instance="b"}', values: _x179 2048+0x60}
      - {series: 'drydock_operations_total{operation="CacheClean",target="cache",outcome="failed-dry-run"}', values: _x179 1+0x60}
      - {series: 'drydock_operations_total{operation="CacheNode",target="cache",outcome="failed-part"}', values: _x179 1+0x60}
    alert_rule_test:
      - {alertname: DrydockScheduledRunWasRefused, eval_time: 170m}
      - alertname: DrydockScheduledRunWasRefused
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: warning, target: demo, schedule: demo.nightly}
            exp_annotations:
              summary: The latest run of schedule demo.nightly was refused.
              description: Run "drydock doctor" for the reason.
      - {alertname: DrydockScheduleHasNoRecentSuccess, eval_time: 52h}
      - {alertname: DrydockOperationFailed, eval_time: 190m}
      - {alertname: DrydockScheduleWithholdsSpace, eval_time: 170m}
      - alertname: DrydockScheduleWithholdsSpace
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: warning, target: demo, schedule: weekly}
            exp_annotations:
              summary: Schedule weekly leaves 2kiB in registry demo that it may not remove yet.
              description: Run "drydock doctor" to see what to set.
      - {alertname: DrydockScheduleWithholdsSpace, eval_time: 5h}
