# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 10m
tests:
  - interval: 1m
    input_series:
      - {series: 'drydock_schedule_last_success_timestamp_seconds{target="demo",schedule="demo.stale"}', values: 0+0x3200}
      - {series: 'drydock_schedule_last_success_timestamp_seconds{target="demo",schedule="demo.fresh"}', values: 0+60x3200}
      - {series: 'drydock_operations_total{operation="RegistryGC",target="demo",outcome="failed"}', values: _x100 1+0x200}
    alert_rule_test:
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
