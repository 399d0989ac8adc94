# Prometheus rules. They expect the scrape job to be named oc-watchdog, and the default schedule.
groups:
  - name: oc-watchdog
    rules:
      - alert: OcWatchdogBreakerTripped
        expr: oc_watchdog_breaker_tripped == 1
        labels: { severity: critical }
        annotations:
          summary: Pods are still running in many runs whose records say that they have ended, so the watchdog paused itself; check the database.
          runbook_url: docs/alerts.md#ocwatchdogbreakertripped
      - alert: OcWatchdogPaused
        expr: oc_watchdog_paused == 1 unless oc_watchdog_breaker_tripped == 1
        labels: { severity: warning }
        annotations:
          summary: The site is paused, so nothing is expired or deleted; the status page says by whom and why.
          runbook_url: docs/alerts.md#ocwatchdogpaused
      - alert: OcWatchdogInUse
        # Pods may outlive their run's records by a few minutes.
        expr: oc_watchdog_backlog_groups{reason="in_use"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A run is still in use although it should be over, and will be deleted at its deadline.
          runbook_url: docs/alerts.md#ocwatchdoginuse
      - alert: OcWatchdogNotScanning
        expr: >-
          time() - oc_watchdog_scan_last_success_timestamp_seconds > 900
          or up{job="oc-watchdog"} == 0
          or absent(up{job="oc-watchdog"})
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The watchdog is down or cannot finish a scan; /readyz says why.
          runbook_url: docs/alerts.md#ocwatchdognotscanning
      - alert: OcWatchdogFailing
        expr: >-
          sum without (scan, result) (increase(oc_watchdog_scans_total{result="failure"}[10m])) > 0
          or sum without (reason) (oc_watchdog_backlog_groups{reason="backing_off"}) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: A backend or a delete keeps failing; the status page says which.
          runbook_url: docs/alerts.md#ocwatchdogfailing
      - alert: OcWatchdogWrongSettings
        expr: oc_watchdog_settings_valid == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The watchdog has refused its settings, and is idle or still on the old ones; the status page says why.
          runbook_url: docs/alerts.md#ocwatchdogwrongsettings
      - alert: OcWatchdogStuck
        expr: oc_watchdog_oldest_stuck_age_seconds > 3600
        labels: { severity: warning }
        annotations:
          summary: Something has been Terminating for over an hour; `oc-watchdog explain` names the blocker.
          runbook_url: docs/alerts.md#ocwatchdogstuck
      - alert: OcWatchdogNeedsAttention
        # Raise the number if your site accepts a few such runs.
        expr: oc_watchdog_attention_groups > 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: Some runs will not be cleaned up unless somebody acts; the status page lists them by reason.
          runbook_url: docs/alerts.md#ocwatchdogneedsattention
      - alert: OcWatchdogCapReached
        expr: oc_watchdog_backlog_groups{reason="cap_reached"} > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Deletes or expiries have been waiting for half an hour because of the limits per scan; check the plan before you raise them.
          runbook_url: docs/alerts.md#ocwatchdogcapreached
      - alert: OcWatchdogLosingMessages
        expr: >-
          increase(oc_watchdog_log_lines_dropped_total[1h]) > 0
          or sum without (result) (increase(oc_watchdog_notify_messages_total{result="dropped"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: Log lines or notices were dropped, because nothing reads the log or the webhook fails.
          runbook_url: docs/alerts.md#ocwatchdoglosingmessages
