# Prometheus rules. They expect the scrape job to be named oc-watchdog, and the default schedule.
groups:
  - name: oc-watchdog
    rules:
      - alert: OcWatchdogNotScanning
        expr: >-
          time() - oc_watchdog_scan_last_success_timestamp_seconds > 900
          or up{job="oc-watchdog"} == 0
          or absent(up{job="oc-watchdog"})
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The watchdog is down or cannot finish a scan; /readyz says why.
      - alert: OcWatchdogFailing
        expr: >-
          sum without (scan, result) (increase(oc_watchdog_scans_total{result="failure"}[10m])) > 0
          or sum without (reason) (oc_watchdog_backlog_groups{reason="backing_off"}) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: A backend or a delete keeps failing; the status page says which.
      - alert: OcWatchdogWrongSettings
        expr: oc_watchdog_settings_valid == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The watchdog has refused its settings, and is idle or still on the old ones; the status page says why.
      - alert: OcWatchdogStuck
        expr: oc_watchdog_oldest_stuck_age_seconds > 3600
        labels: { severity: warning }
        annotations:
          summary: Something has been Terminating for over an hour; `oc-watchdog explain` names the blocker.
      - alert: OcWatchdogStale
        expr: oc_watchdog_backlog_groups{reason="stale"} > 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: A run is long past its time and still holds resources; see `oc-watchdog release`.
      - alert: OcWatchdogUnclaimedGrowing
        # The least of the last hour, so that a run whose records are about to be written does not count.
        expr: >-
          min_over_time(oc_watchdog_backlog_groups{reason="unclaimed"}[1h])
          > max_over_time(oc_watchdog_backlog_groups{reason="unclaimed"}[1h] offset 1d)
        labels: { severity: warning }
        annotations:
          summary: More groups have resources but no records than a day ago.
      - alert: OcWatchdogCapReached
        expr: oc_watchdog_backlog_groups{reason="cap_reached"} > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Work has been waiting behind a cap for half an hour; check the plan before raising it.
