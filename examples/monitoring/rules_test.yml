# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a pause on two members is one alert, and is not also lag
    interval: 1m
    input_series:
      - {series: 'up{job="driftgate", instance="a"}', values: 1x40}
      - {series: 'driftgate_stop_start_timestamp_seconds{instance="a", pipeline="shop", table="public.orders", reason="SCHEMA_DRIFT", action="pause"}', values: _ _ 120x28 stale}
      - {series: 'driftgate_stop_start_timestamp_seconds{instance="b", pipeline="shop", table="public.orders", reason="SCHEMA_DRIFT", action="pause"}', values: _ _ 120x28 stale}
      - {series: 'driftgate_table_state{pipeline="shop", table="public.orders", state="paused"}', values: 1x30}
      - {series: 'driftgate_freshness_seconds{pipeline="shop", table="public.orders"}', values: 0+60x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: DriftgatePaused}
      - eval_time: 2m
        alertname: DriftgatePaused
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, reason: SCHEMA_DRIFT}
            exp_annotations: {summary: shop is paused by SCHEMA_DRIFT, command: driftgate pipeline show shop}
      - {eval_time: 30m, alertname: DriftgateBehind}
      - {eval_time: 30m, alertname: DriftgateDown}
      - {eval_time: 32m, alertname: DriftgatePaused}

  - name: a pause by hand is left alone for four hours
    interval: 1m
    input_series:
      - {series: 'driftgate_stop_start_timestamp_seconds{pipeline="shop", reason="MANUAL", action="pause"}', values: 0x300}
    alert_rule_test:
      - {eval_time: 3h, alertname: DriftgatePaused}
      - {eval_time: 3h, alertname: DriftgatePauseForgotten}
      - eval_time: 5h
        alertname: DriftgatePauseForgotten
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop}
            exp_annotations: {summary: shop was paused by hand over 4 hours ago, command: driftgate pipeline show shop}

  - name: a silent connector is one alert, until it is heard again
    interval: 1m
    input_series:
      - {series: 'driftgate_source_silent{instance="a", pipeline="shop"}', values: 0x4 1x9 0x5}
      - {series: 'driftgate_source_silent{instance="b", pipeline="shop"}', values: 0x4 1x9 0x5}
      - {series: 'driftgate_source_silent{instance="a", pipeline="idle"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: DriftgateSourceSilent}
      - eval_time: 7m
        alertname: DriftgateSourceSilent
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop}
            exp_annotations: {summary: A connector of shop has stopped sending heartbeats, command: driftgate pipeline show shop}
      - {eval_time: 16m, alertname: DriftgateSourceSilent}

  - name: a table that differs is an alert, unless a repair soon mends it
    interval: 1m
    input_series:
      - {series: 'driftgate_table_state{pipeline="shop", table="public.orders", state="diverged"}', values: 1x10}
      - {series: 'driftgate_table_state{pipeline="shop", table="public.notes", state="diverged"}', values: 1 1 stale}
    alert_rule_test:
      - eval_time: 6m
        alertname: DriftgateDiverged
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, table: public.orders}
            exp_annotations: {summary: public.orders differs from its source, command: driftgate verify shop --table public.orders --repair}

  - name: retention warns while there is time
    interval: 1m
    input_series:
      - {series: 'driftgate_retention_seconds{pipeline="shop", table="public.orders"}', values: 3600x60}
      - {series: 'driftgate_retention_left_seconds{pipeline="shop", table="public.orders"}', values: 3600-60x60}
    alert_rule_test:
      - {eval_time: 44m, alertname: DriftgateRetentionNear}
      - eval_time: 48m
        alertname: DriftgateRetentionNear
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, table: public.orders}
            exp_annotations: {summary: "Kafka will soon remove unwritten records of public.orders; raise its topic's retention.ms"}

  - name: only lasting trouble alerts
    interval: 1m
    input_series:
      - {series: 'up{job="driftgate", instance="a"}', values: 1 0 1 0x20}
      - {series: 'driftgate_outage{pipeline="shop", component="registry"}', values: 0 1 1 0x20}
      - {series: 'driftgate_outage{pipeline="shop", component="warehouse"}', values: 0 1x20}
      - {series: 'driftgate_freshness_seconds{pipeline="crm", table="public.people"}', values: 1000x20}
      - {series: 'driftgate_alert_requests_total{pipeline="shop", receiver="slack-0", outcome="failed"}', values: 0+1x20}
      - {series: 'driftgate_alert_requests_total{pipeline="shop", receiver="webhook-1", outcome="failed"}', values: 0 1x20}
    alert_rule_test:
      - {eval_time: 2m, alertname: DriftgateDown}
      - {eval_time: 2m, alertname: DriftgateOutage}
      - {eval_time: 5m, alertname: DriftgateBehind}
      - eval_time: 15m
        alertname: DriftgateDown
        exp_alerts:
          - exp_labels: {severity: critical, job: driftgate, instance: a}
            exp_annotations: {summary: Prometheus cannot scrape driftgate}
      - eval_time: 15m
        alertname: DriftgateOutage
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, component: warehouse}
            exp_annotations: {summary: shop cannot reach the warehouse, command: driftgate doctor}
      - eval_time: 15m
        alertname: DriftgateBehind
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: crm, table: public.people}
            exp_annotations: {summary: "public.people flows, but is over 15 minutes behind"}
      - eval_time: 15m
        alertname: DriftgateAlertsUndelivered
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, receiver: slack-0}
            exp_annotations: {summary: slack-0 does not take the alerts of shop}

  - name: wrong data is never quiet
    interval: 1m
    input_series:
      - {series: 'driftgate_pipeline_state{pipeline="shop", state="failed", reason="BAD_RECORD"}', values: 1x70}
      - {series: 'driftgate_dead_letters{pipeline="crm", table="public.people"}', values: 0 2x70}
      - {series: 'driftgate_table_state{pipeline="crm", table="public.notes", state="incomplete"}', values: 1x70}
    alert_rule_test:
      - eval_time: 0m
        alertname: DriftgateFailed
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, reason: BAD_RECORD}
            exp_annotations: {summary: shop has failed with BAD_RECORD, command: driftgate pipeline show shop}
      - {eval_time: 0m, alertname: DriftgateDeadLetters}
      - eval_time: 1m
        alertname: DriftgateDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: crm, table: public.people}
            exp_annotations: {summary: public.people lacks rejected records, command: driftgate dlq list crm}
      - eval_time: 65m
        alertname: DriftgateIncomplete
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: crm, table: public.notes}
            exp_annotations: {summary: public.notes lacks history, command: driftgate pipeline show crm}
