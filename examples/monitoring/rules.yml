# Every member reports the pipeline's state, so each rule takes the members together.
groups:
  - name: driftgate
    rules:
      - alert: DriftgateDown
        expr: up{job="driftgate"} == 0 or absent(up{job="driftgate"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape driftgate

      - alert: DriftgateFailed
        expr: max by (pipeline, reason) (driftgate_pipeline_state{state="failed"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} has failed with {{ $labels.reason }}"
          command: driftgate pipeline show {{ $labels.pipeline }}

      - alert: DriftgatePaused
        expr: max by (pipeline, reason) (driftgate_stop_start_timestamp_seconds{action="pause", reason!="MANUAL"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} is paused by {{ $labels.reason }}"
          command: driftgate pipeline show {{ $labels.pipeline }}

      - alert: DriftgatePauseForgotten
        expr: time() - min by (pipeline) (driftgate_stop_start_timestamp_seconds{reason="MANUAL"}) > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} was paused by hand over 4 hours ago"
          command: driftgate pipeline show {{ $labels.pipeline }}

      - alert: DriftgateRetentionNear
        expr: min by (pipeline, table) (driftgate_retention_left_seconds / driftgate_retention_seconds) < 0.25
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Kafka will soon remove unwritten records of {{ $labels.table }}; raise its topic's retention.ms

      - alert: DriftgateOutage
        expr: max by (pipeline, component) (driftgate_outage) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} cannot reach the {{ $labels.component }}"
          command: driftgate doctor

      - alert: DriftgateSourceSilent
        expr: max by (pipeline) (driftgate_source_silent) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A connector of {{ $labels.pipeline }} has stopped sending heartbeats"
          command: driftgate pipeline show {{ $labels.pipeline }}

      - alert: DriftgateBehind
        expr: |
          max by (pipeline, table) (driftgate_freshness_seconds) > 900
            unless on (pipeline, table) driftgate_table_state{state=~"paused|failed|retrying"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} flows, but is over 15 minutes behind"

      - alert: DriftgateDeadLetters
        expr: max by (pipeline, table) (driftgate_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} lacks rejected records"
          command: driftgate dlq list {{ $labels.pipeline }}

      - alert: DriftgateDiverged
        expr: max by (pipeline, table) (driftgate_table_state{state="diverged"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} differs from its source"
          command: driftgate verify {{ $labels.pipeline }} --table {{ $labels.table }} --repair

      - alert: DriftgateIncomplete
        expr: max by (pipeline, table) (driftgate_table_state{state="incomplete"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} lacks history"
          command: driftgate pipeline show {{ $labels.pipeline }}

      - alert: DriftgateAlertsUndelivered
        expr: sum by (pipeline, receiver) (increase(driftgate_alert_requests_total{outcome="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.receiver }} does not take the alerts of {{ $labels.pipeline }}"
