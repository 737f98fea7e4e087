# What a worker cannot tell you itself. Failed runs and missed deadlines go through the config's `alerts`.
groups:
  - name: sparkdag
    rules:
      - alert: SparkdagNoWorker
        expr: |
          (
            max by (installation) (max_over_time(sparkdag_worker_ready[1d]))
            unless max by (installation) (sparkdag_worker_ready == 1)
          )
          or on () absent(sparkdag_worker_ready)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No sparkdag worker is ready
          description: Running drivers go on, but no stage starts and no alert is sent. Look at the worker's pods and logs.

      - alert: SparkdagAlertsFailing
        expr: sum by (installation, channel) (increase(sparkdag_alert_deliveries_total{outcome="failed"}[10m])) > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: Alerts do not reach the channel {{ $labels.channel }}
          description: They are tried again for a day. The worker's log has the reason, under "alert not delivered yet".

      - alert: SparkdagAlertDropped
        expr: sum by (installation, channel) (increase(sparkdag_alert_deliveries_total{outcome="dropped"}[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: An alert for the channel {{ $labels.channel }} was dropped
          description: The worker's log has the reason, under "alert dropped". Run `sparkdag status` to see what was missed.

      - alert: SparkdagLogsWaiting
        expr: max by (installation) (sparkdag_logs_waiting) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Driver logs do not reach the archive
          description: Each is tried again for an hour, and then lost. The worker's log has the reason, under "driver log not archived yet".

      - alert: SparkdagLogsLost
        expr: sum by (installation) (increase(sparkdag_logs_lost_total{reason="not-stored"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: Driver logs were lost before the archive could take them
          description: The worker's log names each, under "driver log lost". Check the store that the config's `logs` names.

      - alert: SparkdagInvalidDagDeployed
        expr: max by (installation, dag) (sparkdag_dag_invalid) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The DAG {{ $labels.dag }} is set aside as invalid
          description: Run `sparkdag check`, fix what it reports, and deploy.

      - alert: SparkdagNoRecentSuccess
        expr: |
          max by (installation, dag) (sparkdag_succeeded_tick_timestamp_seconds)
          < max by (installation, dag) (sparkdag_previous_tick_timestamp_seconds)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The DAG {{ $labels.dag }} has succeeded for neither of its last two ticks
          description: It is failing, stuck or paused. Look at it with `sparkdag runs`.

      - alert: SparkdagFrequentPreemptions
        expr: sum by (installation) (increase(sparkdag_preemptions_total[1h])) > 20
        labels: { severity: warning }
        annotations:
          summary: More than 20 drivers were lost to infrastructure in an hour
          description: Look for nodes that are reclaimed or drained, and keep drivers on on-demand nodes.
