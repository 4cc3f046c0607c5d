# Each case is quiet at minute 20, near misses included, and fires after that.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="pagemill"}', values: 1x20 0x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillDashboardDown, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillDashboardDown
        exp_alerts:
          - exp_labels: { severity: critical, job: pagemill }
            exp_annotations:
              summary: Prometheus cannot scrape the dashboard, so no other alert can fire.
              runbook: docs/runbook.md#pagemilldashboarddown

  - interval: 1m
    input_series:
      - { series: 'pagemill_store_up', values: 1x20 0x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillStoreDown, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillStoreDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The store does not answer.
              runbook: docs/runbook.md#pagemillstoredown

  - interval: 1m
    input_series:
      - { series: 'pagemill_coordinators{state="ready"}', values: 1x10 0x70 }
      - { series: 'pagemill_coordinators{state="broker_down"}', values: 0x10 1x9 0x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillNoCoordinator, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillNoCoordinator
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No coordinator is running.
              runbook: docs/runbook.md#pagemillnocoordinator

  - interval: 1m
    input_series:
      - { series: 'pagemill_coordinators{state="broker_down"}', values: 0x20 1x60 }
      - { series: 'pagemill_broker_up', values: 1x20 0x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillBrokerDown, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillBrokerDown
        exp_alerts:
          - exp_labels: { severity: critical, state: broker_down }
            exp_annotations:
              summary: The broker cannot be reached.
              runbook: docs/runbook.md#pagemillbrokerdown

  - interval: 1m
    input_series:
      - { series: 'pagemill_profile_wanted{profile="fast"}', values: 1x80 }
      - { series: 'pagemill_profile_workers{profile="fast"}', values: 1x20 0x60 }
      - { series: 'pagemill_profile_wanted{profile="medium"}', values: 0x80 }
      - { series: 'pagemill_profile_workers{profile="medium"}', values: 0x80 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillNoWorker, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillNoWorker
        exp_alerts:
          - exp_labels: { severity: critical, profile: fast }
            exp_annotations:
              summary: Pages wait for the profile fast, and no worker can take it.
              runbook: docs/runbook.md#pagemillnoworker

  - interval: 1m
    input_series:
      - { series: 'pagemill_worker_state{device="a",state="lost"}', values: 0x20 1x60 }
      - { series: 'pagemill_worker_state{device="b",state="stopped"}', values: 1x80 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillWorkerLost, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillWorkerLost
        exp_alerts:
          - exp_labels: { severity: warning, device: a, state: lost }
            exp_annotations:
              summary: The worker on a went silent without stopping.
              runbook: docs/runbook.md#pagemillworkerlost

  - interval: 1m
    input_series:
      - { series: 'pagemill_worker_trouble{device="a",kind="stalled"}', values: 0x20 1x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillWorkerStalled, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillWorkerStalled
        exp_alerts:
          - exp_labels: { severity: critical, device: a, kind: stalled }
            exp_annotations:
              summary: The worker on a is alive, but finishes nothing.
              runbook: docs/runbook.md#pagemillworkerstalled

  - interval: 1m
    input_series:
      - { series: 'pagemill_worker_state{device="a",state="quarantined"}', values: 0x20 1x5 0 1x2 0x50 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillDeviceQuarantined, exp_alerts: [] }
      - eval_time: 27m
        alertname: PagemillDeviceQuarantined
        exp_alerts:
          - exp_labels: { severity: critical, device: a, state: quarantined }
            exp_annotations:
              summary: The device a is quarantined, or just was.
              runbook: docs/runbook.md#pagemilldevicequarantined

  - interval: 1m
    input_series:
      - { series: 'pagemill_worker_failures_total{device="a",kind="lost"}', values: 0x9 1x11 2x60 }
      - { series: 'pagemill_worker_failures_total{device="a",kind="hang"}', values: 0x24 1x56 }
      - { series: 'pagemill_worker_failures_total{device="b",kind="hang"}', values: 7x9 8x5 9x65 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillDeviceFailing, exp_alerts: [] }
      - eval_time: 26m
        alertname: PagemillDeviceFailing
        exp_alerts:
          - exp_labels: { severity: warning, device: a }
            exp_annotations:
              summary: The device a has failed three times or more in half an hour.
              runbook: docs/runbook.md#pagemilldevicefailing

  - interval: 1m
    input_series:
      - { series: 'pagemill_worker_trouble{device="a",kind="restarting"}', values: 0x20 1x15 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillWorkerRestarting, exp_alerts: [] }
      - eval_time: 22m
        alertname: PagemillWorkerRestarting
        exp_alerts:
          - exp_labels: { severity: warning, device: a, kind: restarting }
            exp_annotations:
              summary: The worker on a keeps dying.
              runbook: docs/runbook.md#pagemillworkerrestarting

  - interval: 1m
    input_series:
      - { series: 'pagemill_worker_trouble{device="a",kind="starved"}', values: 0x5 1x5 0x8 1x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillGpuStarved, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillGpuStarved
        exp_alerts:
          - exp_labels: { severity: warning, device: a, kind: starved }
            exp_annotations:
              summary: The GPU a is mostly idle while pages wait.
              runbook: docs/runbook.md#pagemillgpustarved

  - interval: 1m
    input_series:
      - { series: 'pagemill_worker_trouble{device="a",kind="auto_chose_cpu"}', values: 0x20 1x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillAutoChoseCpu, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillAutoChoseCpu
        exp_alerts:
          - exp_labels: { severity: warning, device: a, kind: auto_chose_cpu }
            exp_annotations:
              summary: The provider auto chose the CPU for a.
              runbook: docs/runbook.md#pagemillautochosecpu

  - interval: 1m
    input_series:
      - { series: 'pagemill_pages_total{outcome="read"}', values: 0+100x80 }
      - { series: 'pagemill_pages_total{outcome="failed"}', values: 0+2x20 70+30x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillPagesFailing, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillPagesFailing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: More than 5 % of pages fail.
              runbook: docs/runbook.md#pagemillpagesfailing

  - interval: 1m
    input_series:
      - { series: 'pagemill_storage_blocked', values: 0x20 1x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillStorageBlocked, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillStorageBlocked
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Work waits for a source or an output folder.
              runbook: docs/runbook.md#pagemillstorageblocked

  # A full disk silences every role, and is the only alert.
  - interval: 1m
    input_series:
      - { series: 'pagemill_store_writable', values: 1x20 0x60 }
      - { series: 'pagemill_coordinators{state="ready"}', values: 1x20 0x60 }
      - { series: 'pagemill_profile_wanted{profile="fast"}', values: 1x80 }
      - { series: 'pagemill_profile_workers{profile="fast"}', values: 1x20 0x60 }
      - { series: 'pagemill_worker_state{device="a",state="lost"}', values: 0x20 1x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillStoreNotWritable, exp_alerts: [] }
      - { eval_time: 40m, alertname: PagemillNoCoordinator, exp_alerts: [] }
      - { eval_time: 40m, alertname: PagemillNoWorker, exp_alerts: [] }
      - { eval_time: 40m, alertname: PagemillWorkerLost, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillStoreNotWritable
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The store takes no writes. Its disk may be full.
              runbook: docs/runbook.md#pagemillstorenotwritable

  # With no coordinator left to say so.
  - interval: 1m
    input_series:
      - { series: 'pagemill_coordinators{state="broker_down"}', values: 0x80 }
      - { series: 'pagemill_broker_up', values: 1x20 0x60 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillBrokerDown, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillBrokerDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The broker cannot be reached.
              runbook: docs/runbook.md#pagemillbrokerdown

  - interval: 1m
    input_series:
      - { series: 'pagemill_flagged_pages_total{flag="unsupported_script"}', values: 0x5 3x14 3+5x60 }
      - { series: 'pagemill_flagged_pages_total{flag="low_confidence"}', values: 0+9x80 }
    alert_rule_test:
      - { eval_time: 20m, alertname: PagemillScriptNotRead, exp_alerts: [] }
      - eval_time: 40m
        alertname: PagemillScriptNotRead
        exp_alerts:
          - exp_labels: { severity: warning, flag: unsupported_script }
            exp_annotations:
              summary: Pages are in a script that the workers cannot read.
              runbook: docs/runbook.md#pagemillscriptnotread
