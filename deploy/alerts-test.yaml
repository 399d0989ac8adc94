# promtool test rules alerts-test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a healthy watchdog with one failed scan and runs that need attention only briefly is quiet
    interval: 5m
    input_series:
      - { series: 'up{job="oc-watchdog"}', values: 1+0x320 }
      - { series: 'oc_watchdog_scan_last_success_timestamp_seconds{scan="infra"}', values: 0+300x320 }
      - { series: 'oc_watchdog_scans_total{scan="infra",result="failure"}', values: 0 0 1+0x318 }
      - { series: oc_watchdog_attention_groups, values: 0+0x305 5 5 0+0x12 }
      - { series: 'oc_watchdog_backlog_groups{reason="cap_reached"}', values: 0 9 5 0+0x317 }
      - { series: oc_watchdog_oldest_stuck_age_seconds, values: 600+0x320 }
      - { series: oc_watchdog_settings_valid, values: 1 0 1+0x318 }
      - { series: oc_watchdog_paused, values: 0+0x320 }
      - { series: oc_watchdog_breaker_tripped, values: 0+0x320 }
      - { series: 'oc_watchdog_backlog_groups{reason="in_use"}', values: 0 2 1 0+0x317 }
      - { series: oc_watchdog_log_lines_dropped_total, values: 0+0x320 }
      - { series: 'oc_watchdog_notify_messages_total{result="sent"}', values: 0+1x320 }
    promql_expr_test:
      - { expr: 'count(last_over_time(ALERTS{alertstate="firing"}[2d]))', eval_time: 26h, exp_samples: [] }

  - name: each kind of trouble fires its alert
    interval: 5m
    input_series:
      - { series: 'up{job="oc-watchdog"}', values: 1+0x320 }
      - { series: 'oc_watchdog_scan_last_success_timestamp_seconds{scan="infra"}', values: 0+0x320 }
      - { series: 'oc_watchdog_scans_total{scan="infra",result="failure"}', values: 0+1x320 }
      - { series: oc_watchdog_attention_groups, values: 300+0x320 }
      - { series: 'oc_watchdog_backlog_groups{reason="cap_reached"}', values: 9+0x320 }
      - { series: oc_watchdog_oldest_stuck_age_seconds, values: 300+300x320 }
      - { series: oc_watchdog_settings_valid, values: 0+0x320 }
      - { series: oc_watchdog_paused, values: 1+0x320 }
      - { series: 'oc_watchdog_backlog_groups{reason="in_use"}', values: 1+0x320 }
      - { series: oc_watchdog_log_lines_dropped_total, values: 0+1x320 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 26h
        exp_samples:
          - { labels: '{alertname="OcWatchdogPaused"}', value: 1 }
          - { labels: '{alertname="OcWatchdogInUse"}', value: 1 }
          - { labels: '{alertname="OcWatchdogLosingMessages"}', value: 1 }
          - { labels: '{alertname="OcWatchdogNotScanning"}', value: 1 }
          - { labels: '{alertname="OcWatchdogFailing"}', value: 1 }
          - { labels: '{alertname="OcWatchdogWrongSettings"}', value: 1 }
          - { labels: '{alertname="OcWatchdogStuck"}', value: 1 }
          - { labels: '{alertname="OcWatchdogNeedsAttention"}', value: 1 }
          - { labels: '{alertname="OcWatchdogCapReached"}', value: 1 }

  - name: a delete in back-off is failing although its scans succeed, and no target is not scanning
    interval: 5m
    input_series:
      - { series: 'oc_watchdog_backlog_groups{reason="backing_off"}', values: 1+0x12 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - { labels: '{alertname="OcWatchdogNotScanning"}', value: 1 }
          - { labels: '{alertname="OcWatchdogFailing"}', value: 1 }

  - name: the breaker's pause is one critical alert at once, and a dropped notice is heard of
    interval: 1m
    input_series:
      - { series: 'up{job="oc-watchdog"}', values: 1+0x5 }
      - { series: oc_watchdog_paused, values: 0 0 1 }
      - { series: oc_watchdog_breaker_tripped, values: 0 0 1 }
      - { series: 'oc_watchdog_notify_messages_total{result="dropped"}', values: 0 0 1 }
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="OcWatchdogBreakerTripped",severity="critical"}', value: 1 }
          - { labels: '{alertname="OcWatchdogLosingMessages",severity="warning"}', value: 1 }
