# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: "OddwatchEpisode: with its severity and title, but not for info or a passing one"
    interval: 1m
    input_series:
      - series: 'oddwatch_episode_keys{job="oddwatch",instance="a",episode="1",severity="critical",key="p",title="p: t is high"}'
        values: _x19 1x10 stale
      - series: oddwatch_episode_keys{job="oddwatch",instance="a",episode="2",severity="info",key="q",title="q"}
        values: _x19 1x10 stale
      - series: oddwatch_episode_keys{job="oddwatch",instance="a",episode="3",severity="warning",key="r",title="r"}
        values: _x20 1 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: OddwatchEpisode, exp_alerts: []}
      - eval_time: 20m
        alertname: OddwatchEpisode
        exp_alerts:
          - exp_labels: {job: oddwatch, episode: "1", key: p, severity: critical}
            exp_annotations:
              summary: "p: t is high"
              runbook: docs/operations.md#oddwatchepisode
      - {eval_time: 32m, alertname: OddwatchEpisode, exp_alerts: []}

  - name: "OddwatchMetricsCapped: for incidents, or for episodes that would alert"
    interval: 1m
    input_series:
      - series: oddwatch_episodes_not_shown{job="oddwatch",instance="a",severity="info"}
        values: 9x30
      - series: oddwatch_episodes_not_shown{job="oddwatch",instance="a",severity="warning"}
        values: 0x9 1x4 0x15
      - series: oddwatch_incidents_not_shown{job="oddwatch",instance="b"}
        values: 0x19 400x10
    alert_rule_test:
      - {eval_time: 9m, alertname: OddwatchMetricsCapped, exp_alerts: []}
      - eval_time: 13m
        alertname: OddwatchMetricsCapped
        exp_alerts: &capped
          - exp_labels: {job: oddwatch, severity: warning}
            exp_annotations:
              summary: More is open than metric_series lets the metrics show.
              runbook: docs/operations.md#oddwatchmetricscapped
      - {eval_time: 19m, alertname: OddwatchMetricsCapped, exp_alerts: []}
      - {eval_time: 23m, alertname: OddwatchMetricsCapped, exp_alerts: *capped}

  - name: "OddwatchNotifyFailing: down, or dropping, but not just retrying"
    interval: 1m
    input_series:
      - series: up{job="notify-oddwatch",instance="n"}
        values: 1x9 0x4 1x15
      - series: oddwatch_notify_messages_total{job="notify-oddwatch",instance="n",outcome="failed"}
        values: 0+1x30
      - series: oddwatch_notify_messages_total{job="notify-oddwatch",instance="n",outcome="dropped"}
        values: 0x19 1x10
    alert_rule_test:
      - {eval_time: 9m, alertname: OddwatchNotifyFailing, exp_alerts: []}
      - eval_time: 13m
        alertname: OddwatchNotifyFailing
        exp_alerts: &failing
          - exp_labels: {job: notify-oddwatch, instance: "n", severity: critical}
            exp_annotations:
              summary: n is down, or has given up on a message.
              runbook: docs/operations.md#oddwatchnotifyfailing
      - {eval_time: 19m, alertname: OddwatchNotifyFailing, exp_alerts: []}
      - {eval_time: 23m, alertname: OddwatchNotifyFailing, exp_alerts: *failing}

  - name: "OddwatchSettingsDiffer: not during a rolling restart"
    interval: 1m
    input_series:
      - series: oddwatch_workers_disagreeing{job="oddwatch",instance="a"}
        values: 1x4 0x4 1x20
    alert_rule_test:
      - {eval_time: 15m, alertname: OddwatchSettingsDiffer, exp_alerts: []}
      - eval_time: 21m
        alertname: OddwatchSettingsDiffer
        exp_alerts:
          - exp_labels: {job: oddwatch, severity: warning}
            exp_annotations:
              summary: Workers are running with different detection settings.
              runbook: docs/operations.md#oddwatchsettingsdiffer

  - name: "OddwatchNoWorkers: only once the last worker is gone"
    interval: 1m
    input_series:
      - series: up{job="oddwatch",instance="a"}
        values: 0x20
      - series: up{job="oddwatch",instance="b"}
        values: 1x9 0x10
    alert_rule_test:
      - {eval_time: 9m, alertname: OddwatchNoWorkers, exp_alerts: []}
      - {eval_time: 11m, alertname: OddwatchNoWorkers, exp_alerts: []}
      - eval_time: 13m
        alertname: OddwatchNoWorkers
        exp_alerts:
          - exp_labels: {job: oddwatch, severity: critical}
            exp_annotations:
              summary: No worker answers, so nothing is being watched.
              runbook: docs/operations.md#oddwatchnoworkers

  - name: "OddwatchNoWorkers: when no worker is even discovered"
    interval: 1m
    input_series: []
    alert_rule_test:
      - {eval_time: 1m, alertname: OddwatchNoWorkers, exp_alerts: []}
      - eval_time: 3m
        alertname: OddwatchNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker answers, so nothing is being watched.
              runbook: docs/operations.md#oddwatchnoworkers

  - name: "OddwatchWorkerDown: not for a restart, nor when all are down"
    interval: 1m
    input_series:
      - series: up{job="oddwatch",instance="a"}
        values: 1 0 0 1x6 0x20
      - series: up{job="oddwatch",instance="b"}
        values: 1x19 0x10
    alert_rule_test:
      - {eval_time: 3m, alertname: OddwatchWorkerDown, exp_alerts: []}
      - eval_time: 16m
        alertname: OddwatchWorkerDown
        exp_alerts:
          - exp_labels: {job: oddwatch, instance: a, severity: warning}
            exp_annotations:
              summary: a does not answer.
              runbook: docs/operations.md#oddwatchworkerdown
      - {eval_time: 25m, alertname: OddwatchWorkerDown, exp_alerts: []}

  - name: "OddwatchWorkerStalled: not for a moment's trouble"
    interval: 1m
    input_series:
      - series: oddwatch_healthy{job="oddwatch",instance="a"}
        values: 1 0 1x7 0x10
    alert_rule_test:
      - {eval_time: 1m, alertname: OddwatchWorkerStalled, exp_alerts: []}
      - {eval_time: 9m, alertname: OddwatchWorkerStalled, exp_alerts: []}
      - eval_time: 13m
        alertname: OddwatchWorkerStalled
        exp_alerts:
          - exp_labels: {job: oddwatch, instance: a, severity: critical}
            exp_annotations:
              summary: a is making no progress.
              runbook: docs/operations.md#oddwatchworkerstalled

  - name: "OddwatchWorkerNotReady: a long restore, but not a stall"
    interval: 1m
    input_series:
      - series: oddwatch_ready{job="oddwatch",instance="a"}
        values: 0x30
      - series: oddwatch_healthy{job="oddwatch",instance="a"}
        values: 1x30
      - series: oddwatch_ready{job="oddwatch",instance="b"}
        values: 0x30
      - series: oddwatch_healthy{job="oddwatch",instance="b"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 14m, alertname: OddwatchWorkerNotReady, exp_alerts: []}
      - eval_time: 16m
        alertname: OddwatchWorkerNotReady
        exp_alerts:
          - exp_labels: {job: oddwatch, instance: a, severity: warning}
            exp_annotations:
              summary: a is still starting or restoring.
              runbook: docs/operations.md#oddwatchworkernotready

  - name: "OddwatchWorkerRestarting: from the third restart"
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="oddwatch",instance="a"}
        values: 0x4 300x4 600x4 900x4
    alert_rule_test:
      - {eval_time: 14m, alertname: OddwatchWorkerRestarting, exp_alerts: []}
      - eval_time: 16m
        alertname: OddwatchWorkerRestarting
        exp_alerts:
          - exp_labels: {job: oddwatch, instance: a, severity: warning}
            exp_annotations:
              summary: a keeps restarting.
              runbook: docs/operations.md#oddwatchworkerrestarting

  - name: "OddwatchFallingBehind: a growing lag, but not a shrinking one"
    interval: 1m
    input_series:
      - series: oddwatch_lag_seconds{job="oddwatch",instance="a",stage="route"}
        values: 0+20x30
      - series: oddwatch_lag_seconds{job="oddwatch",instance="a",stage="detect"}
        values: 90000-1000x30
    alert_rule_test:
      - {eval_time: 10m, alertname: OddwatchFallingBehind, exp_alerts: []}
      - eval_time: 20m
        alertname: OddwatchFallingBehind
        exp_alerts:
          - exp_labels: {job: oddwatch, stage: route, severity: warning}
            exp_annotations:
              summary: route is behind, and is not catching up.
              runbook: docs/operations.md#oddwatchfallingbehind

  - name: "OddwatchNoInput: only when every worker is idle"
    interval: 1m
    input_series:
      - series: oddwatch_records_total{job="oddwatch",instance="a"}
        values: 0x80
      - series: oddwatch_records_total{job="oddwatch",instance="b"}
        values: 0+5x40 200x40
    alert_rule_test:
      - {eval_time: 40m, alertname: OddwatchNoInput, exp_alerts: []}
      - {eval_time: 60m, alertname: OddwatchNoInput, exp_alerts: []}
      - eval_time: 75m
        alertname: OddwatchNoInput
        exp_alerts:
          - exp_labels: {job: oddwatch, severity: warning}
            exp_annotations:
              summary: No records are arriving.
              runbook: docs/operations.md#oddwatchnoinput

  - name: "OddwatchRejectingRecords: above one in a hundred"
    interval: 1m
    input_series:
      - series: oddwatch_records_total{job="oddwatch",instance="a"}
        values: 0+1000x50
      - series: oddwatch_records_rejected_total{job="oddwatch",instance="a",reason="malformed"}
        values: 0+5x20 120+20x29
      - series: oddwatch_records_rejected_total{job="oddwatch",instance="a",reason="no_room"}
        values: 0+500x50
    alert_rule_test:
      - {eval_time: 20m, alertname: OddwatchRejectingRecords, exp_alerts: []}
      - eval_time: 40m
        alertname: OddwatchRejectingRecords
        exp_alerts:
          - exp_labels: {job: oddwatch, severity: warning}
            exp_annotations:
              summary: Over 1% of records cannot be read.
              runbook: docs/operations.md#oddwatchrejectingrecords

  - name: "OddwatchNearSeriesLimit: counting series in every state"
    interval: 1m
    input_series:
      - series: oddwatch_series_limit{job="oddwatch",instance="a"}
        values: 100x40
      - series: oddwatch_series{job="oddwatch",instance="a",state="ready"}
        values: 80x40
      - series: oddwatch_series{job="oddwatch",instance="a",state="warming_up"}
        values: 5x19 15x20
    alert_rule_test:
      - {eval_time: 19m, alertname: OddwatchNearSeriesLimit, exp_alerts: []}
      - eval_time: 31m
        alertname: OddwatchNearSeriesLimit
        exp_alerts:
          - exp_labels: {job: oddwatch, instance: a, severity: warning}
            exp_annotations:
              summary: a is near max_series, at which it refuses new keys.
              runbook: docs/operations.md#oddwatchnearserieslimit

  - name: "OddwatchTransactionsAborting: not for one rebalance"
    interval: 1m
    input_series:
      - series: oddwatch_commits_total{job="oddwatch",instance="a",stage="detect"}
        values: 0+60x50
      - series: oddwatch_aborts_total{job="oddwatch",instance="a",stage="detect"}
        values: 0x4 30x15 40+10x29
    alert_rule_test:
      - {eval_time: 8m, alertname: OddwatchTransactionsAborting, exp_alerts: []}
      - {eval_time: 20m, alertname: OddwatchTransactionsAborting, exp_alerts: []}
      - eval_time: 40m
        alertname: OddwatchTransactionsAborting
        exp_alerts:
          - exp_labels: {job: oddwatch, stage: detect, severity: warning}
            exp_annotations:
              summary: Transactions of detect keep aborting.
              runbook: docs/operations.md#oddwatchtransactionsaborting

  - name: "OddwatchRecordsLost: while running"
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="oddwatch",instance="a"}
        values: 0x60
      - series: oddwatch_offsets_skipped_total{job="oddwatch",instance="a",stage="route"}
        values: 0x29 7x30
    alert_rule_test:
      - {eval_time: 10m, alertname: OddwatchRecordsLost, exp_alerts: []}
      - eval_time: 31m
        alertname: OddwatchRecordsLost
        exp_alerts:
          - exp_labels: {job: oddwatch, stage: route, severity: critical}
            exp_annotations:
              summary: Kafka deleted records before route read them.
              runbook: docs/operations.md#oddwatchrecordslost
      - {eval_time: 50m, alertname: OddwatchRecordsLost, exp_alerts: []}

  - name: "OddwatchRecordsLost: before the first scrape"
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="oddwatch",instance="a"}
        values: 0x30
      - series: oddwatch_offsets_skipped_total{job="oddwatch",instance="a",stage="route"}
        values: 7x30
    alert_rule_test:
      - eval_time: 1m
        alertname: OddwatchRecordsLost
        exp_alerts:
          - exp_labels: {job: oddwatch, stage: route, severity: critical}
            exp_annotations:
              summary: Kafka deleted records before route read them.
              runbook: docs/operations.md#oddwatchrecordslost
      - {eval_time: 20m, alertname: OddwatchRecordsLost, exp_alerts: []}

  - name: "OddwatchStateDamaged: while running, and not for expiry"
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="oddwatch",instance="a"}
        values: 0x60
      - series: oddwatch_keys_forgotten_total{job="oddwatch",instance="a",cause="damaged"}
        values: 0x29 1x30
      - series: oddwatch_keys_forgotten_total{job="oddwatch",instance="a",cause="expired"}
        values: 0+1x60
    alert_rule_test:
      - {eval_time: 10m, alertname: OddwatchStateDamaged, exp_alerts: []}
      - eval_time: 31m
        alertname: OddwatchStateDamaged
        exp_alerts:
          - exp_labels: {job: oddwatch, severity: warning}
            exp_annotations:
              summary: Some snapshots could not be used, and their keys are learning afresh.
              runbook: docs/operations.md#oddwatchstatedamaged
      - {eval_time: 50m, alertname: OddwatchStateDamaged, exp_alerts: []}

  - name: "OddwatchStateDamaged: before the first scrape"
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="oddwatch",instance="a"}
        values: 0x30
      - series: oddwatch_keys_forgotten_total{job="oddwatch",instance="a",cause="damaged"}
        values: 1x30
    alert_rule_test:
      - eval_time: 1m
        alertname: OddwatchStateDamaged
        exp_alerts:
          - exp_labels: {job: oddwatch, severity: warning}
            exp_annotations:
              summary: Some snapshots could not be used, and their keys are learning afresh.
              runbook: docs/operations.md#oddwatchstatedamaged
      - {eval_time: 20m, alertname: OddwatchStateDamaged, exp_alerts: []}
