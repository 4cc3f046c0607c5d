# docs/runbook.md has an entry for each. Test with: promtool test rules alerts.test.yml
groups:
  - name: pagemill
    rules:
      - alert: PagemillDashboardDown
        expr: up{job="pagemill"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot scrape the dashboard, so no other alert can fire.
          runbook: docs/runbook.md#pagemilldashboarddown

      - alert: PagemillStoreDown
        expr: pagemill_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The store does not answer.
          runbook: docs/runbook.md#pagemillstoredown

      # No heartbeat can be written then, so the alerts about missing roles hold back.
      - alert: PagemillStoreNotWritable
        expr: pagemill_store_writable == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The store takes no writes. Its disk may be full.
          runbook: docs/runbook.md#pagemillstorenotwritable

      - alert: PagemillNoCoordinator
        expr: sum without (state) (pagemill_coordinators) == 0 unless on (job, instance) pagemill_store_writable == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No coordinator is running.
          runbook: docs/runbook.md#pagemillnocoordinator

      - alert: PagemillBrokerDown
        expr: pagemill_coordinators{state="broker_down"} > 0 or on (job, instance) pagemill_broker_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The broker cannot be reached.
          runbook: docs/runbook.md#pagemillbrokerdown

      - alert: PagemillNoWorker
        expr: |
          pagemill_profile_wanted == 1 and pagemill_profile_workers == 0
          unless on (job, instance) pagemill_store_writable == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Pages wait for the profile {{ $labels.profile }}, and no worker can take it.
          runbook: docs/runbook.md#pagemillnoworker

      - alert: PagemillWorkerLost
        expr: pagemill_worker_state{state="lost"} == 1 unless on (job, instance) pagemill_store_writable == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The worker on {{ $labels.device }} went silent without stopping.
          runbook: docs/runbook.md#pagemillworkerlost

      - alert: PagemillWorkerStalled
        expr: pagemill_worker_trouble{kind="stalled"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The worker on {{ $labels.device }} is alive, but finishes nothing.
          runbook: docs/runbook.md#pagemillworkerstalled

      - alert: PagemillDeviceQuarantined
        expr: max_over_time(pagemill_worker_state{state="quarantined"}[5m]) == 1
        labels: { severity: critical }
        annotations:
          summary: The device {{ $labels.device }} is quarantined, or just was.
          runbook: docs/runbook.md#pagemilldevicequarantined

      - alert: PagemillDeviceFailing
        expr: sum without (kind) (increase(pagemill_worker_failures_total[30m])) > 2.5
        labels: { severity: warning }
        annotations:
          summary: The device {{ $labels.device }} has failed three times or more in half an hour.
          runbook: docs/runbook.md#pagemilldevicefailing

      - alert: PagemillWorkerRestarting
        expr: pagemill_worker_trouble{kind="restarting"} == 1
        labels: { severity: warning }
        annotations:
          summary: The worker on {{ $labels.device }} keeps dying.
          runbook: docs/runbook.md#pagemillworkerrestarting

      - alert: PagemillGpuStarved
        expr: pagemill_worker_trouble{kind="starved"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The GPU {{ $labels.device }} is mostly idle while pages wait.
          runbook: docs/runbook.md#pagemillgpustarved

      - alert: PagemillAutoChoseCpu
        expr: pagemill_worker_trouble{kind="auto_chose_cpu"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The provider auto chose the CPU for {{ $labels.device }}.
          runbook: docs/runbook.md#pagemillautochosecpu

      - alert: PagemillPagesFailing
        expr: |
          sum without (outcome) (increase(pagemill_pages_total{outcome="failed"}[15m])) > 10
          and sum without (outcome) (increase(pagemill_pages_total{outcome="failed"}[15m]))
            > 0.05 * sum without (outcome) (increase(pagemill_pages_total[15m]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: More than 5 % of pages fail.
          runbook: docs/runbook.md#pagemillpagesfailing

      - alert: PagemillScriptNotRead
        expr: increase(pagemill_flagged_pages_total{flag="unsupported_script"}[15m]) > 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Pages are in a script that the workers cannot read.
          runbook: docs/runbook.md#pagemillscriptnotread

      - alert: PagemillStorageBlocked
        expr: pagemill_storage_blocked == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Work waits for a source or an output folder.
          runbook: docs/runbook.md#pagemillstorageblocked
