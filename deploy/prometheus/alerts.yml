# Workers are expected in a job whose name starts with "oddwatch", one job for each app id, and
# `oddwatch notify` in one that starts with "notify-oddwatch".
groups:
  - name: oddwatch-sensors
    rules:
      # `oddwatch notify --alertmanager` raises the same alerts, with their reasons. Use one or the
      # other. The title is no label here, since it changes as an episode grows.
      - alert: OddwatchEpisode
        expr: group by (job, episode, severity, key) (oddwatch_episode_keys{severity!="info"})
        for: 30s # episodes found in history close sooner
        keep_firing_for: 1m # while gathering moves to another worker
        annotations:
          summary: >-
            {{ with printf "oddwatch_episode_keys{episode=%q}" $labels.episode | query -}}
            {{ . | first | label "title" }}{{ end }}
          runbook: docs/operations.md#oddwatchepisode

      - alert: OddwatchMetricsCapped
        expr: |
          group by (job) (
            oddwatch_episodes_not_shown{severity!="info"} > 0 or oddwatch_incidents_not_shown > 0
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: More is open than metric_series lets the metrics show.
          runbook: docs/operations.md#oddwatchmetricscapped

      - alert: OddwatchNotifyFailing
        expr: |
          group by (job, instance) (
            up{job=~"notify-oddwatch.*"} == 0
            or increase(oddwatch_notify_messages_total{outcome="dropped"}[15m]) > 0
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, or has given up on a message."
          runbook: docs/operations.md#oddwatchnotifyfailing

  - name: oddwatch-pipeline
    rules:
      - alert: OddwatchNoWorkers
        expr: max by (job) (up{job=~"oddwatch.*"}) == 0 or absent(up{job=~"oddwatch.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker answers, so nothing is being watched.
          runbook: docs/operations.md#oddwatchnoworkers

      - alert: OddwatchWorkerDown
        expr: up{job=~"oddwatch.*"} == 0 and on (job) max by (job) (up) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook: docs/operations.md#oddwatchworkerdown

      - alert: OddwatchWorkerStalled
        expr: oddwatch_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is making no progress."
          runbook: docs/operations.md#oddwatchworkerstalled

      - alert: OddwatchWorkerNotReady
        expr: oddwatch_ready == 0 and oddwatch_healthy == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is still starting or restoring."
          runbook: docs/operations.md#oddwatchworkernotready

      - alert: OddwatchWorkerRestarting
        expr: changes(process_start_time_seconds{job=~"oddwatch.*"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."
          runbook: docs/operations.md#oddwatchworkerrestarting

      - alert: OddwatchSettingsDiffer
        expr: max by (job) (oddwatch_workers_disagreeing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workers are running with different detection settings.
          runbook: docs/operations.md#oddwatchsettingsdiffer

      # A backlog that is shrinking, as at a first start, needs nobody.
      - alert: OddwatchFallingBehind
        expr: |
          max by (job, stage) (oddwatch_lag_seconds) > 60
          and max by (job, stage) (oddwatch_lag_seconds)
            >= max by (job, stage) (oddwatch_lag_seconds offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stage }} is behind, and is not catching up."
          runbook: docs/operations.md#oddwatchfallingbehind

      - alert: OddwatchNoInput
        expr: sum by (job) (rate(oddwatch_records_total[15m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No records are arriving.
          runbook: docs/operations.md#oddwatchnoinput

      - alert: OddwatchRejectingRecords
        expr: |
          sum by (job) (rate(oddwatch_records_rejected_total{reason!="no_room"}[5m]))
            > 0.01 * sum by (job) (rate(oddwatch_records_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of records cannot be read.
          runbook: docs/operations.md#oddwatchrejectingrecords

      - alert: OddwatchNearSeriesLimit
        expr: sum without (state) (oddwatch_series) > 0.9 * oddwatch_series_limit
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near max_series, at which it refuses new keys."
          runbook: docs/operations.md#oddwatchnearserieslimit

      - alert: OddwatchTransactionsAborting
        expr: |
          sum by (job, stage) (rate(oddwatch_aborts_total[5m]))
            > 0.05 * sum by (job, stage) (rate(oddwatch_commits_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Transactions of {{ $labels.stage }} keep aborting."
          runbook: docs/operations.md#oddwatchtransactionsaborting

      # The next two are counted as a worker starts, often before its first scrape, where
      # increase() sees no rise.
      - alert: OddwatchRecordsLost
        expr: |
          group by (job, stage) (
            increase(oddwatch_offsets_skipped_total[15m]) > 0
            or (oddwatch_offsets_skipped_total > 0 and on (job, instance, worker)
              time() - process_start_time_seconds < 900)
          )
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted records before {{ $labels.stage }} read them."
          runbook: docs/operations.md#oddwatchrecordslost

      - alert: OddwatchStateDamaged
        expr: |
          group by (job) (
            increase(oddwatch_keys_forgotten_total{cause="damaged"}[15m]) > 0
            or (oddwatch_keys_forgotten_total{cause="damaged"} > 0 and on (job, instance, worker)
              time() - process_start_time_seconds < 900)
          )
        labels: {severity: warning}
        annotations:
          summary: Some snapshots could not be used, and their keys are learning afresh.
          runbook: docs/operations.md#oddwatchstatedamaged
