# Written by `python deploy/generate`. Make changes there.
groups:
- name: spanwatch-bridges
  rules:
  - record: spanwatch:closed_alerts
    expr: |
      # The time at which each closed, kept for 15 minutes.
      (
        spanwatch:closed_alerts > time() - 900
        or on (bridge, alert) (
          max by (bridge, alert, category, severity, summary) (spanwatch:due_alerts) * 0 + time()
          and on (bridge) spanwatch_bridge_catching_up == 0
        )
      ) unless on (bridge, alert) spanwatch_alert_raised_timestamp_seconds
  - record: spanwatch:due_alerts
    expr: |
      # Open alerts, unless history that is still loading may show them to be long over.
      (spanwatch_alert_raised_timestamp_seconds and on (bridge) spanwatch_bridge_catching_up == 0)
      or spanwatch_alert_raised_timestamp_seconds > time() - 3600
      or (spanwatch_alert_raised_timestamp_seconds and on (bridge, alert) (spanwatch:due_alerts or spanwatch_alert_raised_timestamp_seconds offset 900s))
      # Those of which there is no news, unless a running service no longer has their bridge.
      or (
        spanwatch:due_alerts
        unless on (bridge, alert) (spanwatch_alert_raised_timestamp_seconds or spanwatch:closed_alerts)
        unless (spanwatch:due_alerts and on (job, instance) up == 1 unless on (bridge) spanwatch_bridge_catching_up)
      )
  - record: spanwatch:missed_alerts
    expr: |
      # Those that began or worsened, and ended, unseen: the time when each was found, kept for an hour.
      (
        spanwatch:missed_alerts > time() - 3600
        or on (bridge, alert, stage) (
          max by (bridge, alert, stage, category, severity, channel, summary) (
            spanwatch_alert_over_timestamp_seconds{acknowledged="false", severity!="notice"}
          ) * 0 + time()
          unless on (bridge, alert) last_over_time(spanwatch_alert_withdrawn_timestamp_seconds[15m])
          unless on (bridge, alert, stage) last_over_time(spanwatch:due_alerts[172800s])
          unless on (bridge, alert, stage) last_over_time(spanwatch:missed_alerts[172800s])
        )
      ) unless on (bridge, alert) spanwatch_alert_raised_timestamp_seconds
  - alert: StructuralChange
    expr: |
      max by (bridge, alert, stage, category, severity) (
        spanwatch:due_alerts{category="structural", acknowledged="false", severity!="notice"}
        # One that ends at once stays a little: Alertmanager looks only once a minute.
        or (ALERTS{alertname="StructuralChange"} and on (bridge, alert) spanwatch:closed_alerts
          unless ALERTS{alertname="StructuralChange"} offset 2m)
      )
    annotations:
      summary: '{{ $labels.severity | title }}{{ if $labels.stage }}, and worse{{ end }}: structural change
        at {{ $labels.bridge }}, {{ with printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert)
        last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m]) or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])"
        $labels.alert | query }}{{ (first .).Labels.channel }}{{ end }}'
      description: '{{ with printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m])
        or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert |
        query }}{{ (first .).Labels.summary }}{{ end }} Acknowledge it in the console to stop these messages.'
      runbook: Structural change
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=1'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
  - alert: LimitExceeded
    expr: |
      max by (bridge, alert, stage, category, severity) (
        spanwatch:due_alerts{category="limit", acknowledged="false", severity!="notice"}
        # One that ends at once stays a little: Alertmanager looks only once a minute.
        or (ALERTS{alertname="LimitExceeded"} and on (bridge, alert) spanwatch:closed_alerts
          unless ALERTS{alertname="LimitExceeded"} offset 2m)
      )
    annotations:
      summary: '{{ $labels.severity | title }}{{ if $labels.stage }}, and worse{{ end }}: limit exceeded
        at {{ $labels.bridge }}, {{ with printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert)
        last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m]) or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])"
        $labels.alert | query }}{{ (first .).Labels.channel }}{{ end }}'
      description: '{{ with printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m])
        or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert |
        query }}{{ (first .).Labels.summary }}{{ end }} Acknowledge it in the console to stop these messages.'
      runbook: Limit exceeded
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=2'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
  - alert: TrafficChange
    expr: |
      max by (bridge, alert, stage, category, severity) (
        spanwatch:due_alerts{category="traffic", acknowledged="false", severity!="notice"}
        # One that ends at once stays a little: Alertmanager looks only once a minute.
        or (ALERTS{alertname="TrafficChange"} and on (bridge, alert) spanwatch:closed_alerts
          unless ALERTS{alertname="TrafficChange"} offset 2m)
      )
    annotations:
      summary: '{{ $labels.severity | title }}{{ if $labels.stage }}, and worse{{ end }}: unusual traffic
        at {{ $labels.bridge }}, {{ with printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert)
        last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m]) or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])"
        $labels.alert | query }}{{ (first .).Labels.channel }}{{ end }}'
      description: '{{ with printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m])
        or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert |
        query }}{{ (first .).Labels.summary }}{{ end }} Acknowledge it in the console to stop these messages.'
      runbook: Unusual traffic
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=3'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
  - alert: SensorFault
    expr: |
      max by (bridge, alert, stage, category, severity, type) (
        spanwatch:due_alerts{category="sensor", acknowledged="false", severity!="notice"}
        # One that ends at once stays a little: Alertmanager looks only once a minute.
        or (ALERTS{alertname="SensorFault"} and on (bridge, alert) spanwatch:closed_alerts
          unless ALERTS{alertname="SensorFault"} offset 2m)
      )
    annotations:
      summary: '{{ $labels.severity | title }}{{ if $labels.stage }}, and worse{{ end }}: sensor fault
        at {{ $labels.bridge }}, {{ with printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert)
        last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m]) or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])"
        $labels.alert | query }}{{ (first .).Labels.channel }}{{ end }}'
      description: '{{ with printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m])
        or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert |
        query }}{{ (first .).Labels.summary }}{{ end }} Acknowledge it in the console to stop these messages.'
      runbook: Sensor fault
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=4'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
  - alert: BriefAlert
    expr: max by (bridge, alert, stage, category, severity) (spanwatch:missed_alerts)
    annotations:
      summary: '{{ $labels.severity | title }}, now over: a {{ $labels.category }} alert at {{ $labels.bridge
        }}, {{ with printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m])
        or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert |
        query }}{{ (first .).Labels.channel }}{{ end }}'
      description: '{{ with printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m])
        or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert |
        query }}{{ (first .).Labels.summary }}{{ end }} It was over before anyone could be told. The console
        says how it ended.'
      runbook: Brief alert
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=18'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
  - alert: AlertWithdrawn
    expr: |
      max by (bridge, alert, category) (spanwatch:closed_alerts{severity!="notice"})
      and on (bridge, alert) last_over_time(spanwatch_alert_withdrawn_timestamp_seconds[15m])
    labels:
      severity: info
    annotations:
      summary: 'Withdrawn, not an all-clear: a {{ $labels.category }} alert at {{ $labels.bridge }}'
      description: 'It read: {{ with printf "spanwatch:closed_alerts{alert=%[1]q}" $labels.alert | query
        }}{{ (first .).Labels.summary }}{{ end }} It was {{ with printf "last_over_time(spanwatch_alert_withdrawn_timestamp_seconds{alert=%[1]q}[15m])"
        $labels.alert | query }}{{ (first .).Labels.resolution }}{{ end }}.'
      runbook: Alert withdrawn
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=19'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
  - alert: AlertClosed
    expr: |
      max by (bridge, alert, category) (spanwatch:closed_alerts{severity!="notice"})
      unless on (bridge, alert) last_over_time(spanwatch_alert_withdrawn_timestamp_seconds[15m])
    labels:
      severity: info
    annotations:
      summary: 'Closed: a {{ $labels.category }} alert at {{ $labels.bridge }}'
      description: 'It read: {{ with printf "spanwatch:closed_alerts{alert=%[1]q}" $labels.alert | query
        }}{{ (first .).Labels.summary }}{{ end }} The console says why it closed, and whether others are
        still open.'
      runbook: Alert closed
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=5'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
  - alert: BridgeSilent
    expr: |
      max by (bridge) (spanwatch_bridge_fresh_channels == 0 and spanwatch_bridge_live == 1)
      unless on (bridge) spanwatch_bridge_catching_up == 1
      # Acknowledging the console's own alerts about the silence stops this one too.
      unless on (bridge) (spanwatch:due_alerts{category="sensor", type="silent", acknowledged="true"} unless on (bridge) spanwatch:due_alerts{category="sensor", type="silent", acknowledged="false"})
    for: 5m
    labels:
      category: sensor
      severity: critical
    annotations:
      summary: 'Critical: {{ $labels.bridge }} is not being watched'
      description: None of its channels has a current value, so no change in the bridge would be noticed.
      runbook: Bridge not watched
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=6'
      console_url: '{{ $externalLabels.console_url }}/bridges/{{ $labels.bridge | urlquery }}'
  - alert: BridgeNeverLive
    expr: max by (bridge) (spanwatch_bridge_live == 0 and spanwatch_bridge_catching_up == 0)
    for: 6h
    labels:
      category: sensor
      severity: warning
    annotations:
      summary: 'Warning: {{ $labels.bridge }} has never sent a current reading'
      description: It has a site file, but it is not being watched.
      runbook: Bridge not watched
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=6'
      console_url: '{{ $externalLabels.console_url }}/bridges/{{ $labels.bridge | urlquery }}'
  - alert: HistoryStillLoading
    expr: max by (bridge) (spanwatch_bridge_catching_up == 1)
    for: 2h
    labels:
      category: sensor
      severity: warning
    annotations:
      summary: 'Warning: {{ $labels.bridge }} has sent only old readings for two hours'
      description: Unless you are loading history, its logger's clock or the detector is behind.
      runbook: Old readings only
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=7'
      console_url: '{{ $externalLabels.console_url }}/bridges/{{ $labels.bridge | urlquery }}'
- name: spanwatch-services
  rules:
  - alert: ServiceDown
    expr: |
      up{job=~"spanwatch(-.+)?"} == 0
      # These are found by DNS, so a dead one leaves no target behind.
      or (absent(up{job="spanwatch-limits"}) and on () up{job="spanwatch-console"})
      or (absent(up{job="spanwatch-detector"}) and on () up{job="spanwatch-console"})
    for: 2m
    labels:
      category: service
      severity: critical
    annotations:
      summary: 'Critical: {{ $labels.job }} is down'
      description: Prometheus cannot read its metrics. Until it can, new alerts may not reach anyone.
      runbook: Service down
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=11'
  - alert: ServiceUnhealthy
    expr: spanwatch_service_healthy == 0
    for: 2m
    labels:
      category: service
      severity: critical
    annotations:
      summary: 'Critical: {{ $labels.job }} is failing'
      description: It runs, but its health check fails. Readings may not be stored or judged.
      runbook: Service failing
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=12'
  - alert: ServiceDegraded
    expr: spanwatch_service_problems > 0
    for: 15m
    labels:
      category: service
      severity: warning
    annotations:
      summary: 'Warning: {{ $labels.job }} has a problem'
      description: Its log and /healthz name it.
      runbook: Service failing
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=12'
  - alert: DetectorFailing
    expr: max by (bridge) (spanwatch_detector_up == 0)
    for: 2m
    labels:
      category: service
      severity: critical
    annotations:
      summary: 'Critical: the detector of {{ $labels.bridge }} is failing'
      description: It is stalled, or it has left out a message. Changes in the bridge may go unnoticed.
      runbook: Service failing
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=12'
  - alert: DetectorBehind
    expr: max by (bridge) (spanwatch_detector_backlog_messages > 20 and deriv(spanwatch_detector_backlog_messages[10m])
      >= 0 unless on (bridge) spanwatch_bridge_catching_up == 1)
    for: 10m
    labels:
      category: service
      severity: warning
    annotations:
      summary: 'Warning: the detector of {{ $labels.bridge }} is falling behind'
      description: 'Its alerts will be late. Messages waiting: {{ $value }}.'
      runbook: Falling behind
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=13'
  - alert: ConsumerLag
    expr: max by (job, topic) (spanwatch_consumer_lag_messages > 100 and deriv(spanwatch_consumer_lag_messages[10m])
      >= 0) unless on () spanwatch_bridge_catching_up == 1
    for: 10m
    labels:
      category: service
      severity: warning
    annotations:
      summary: 'Warning: {{ $labels.job }} is falling behind'
      description: 'Messages waiting in {{ $labels.topic }}: {{ $value }}.'
      runbook: Falling behind
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=13'
  - alert: DeadLetters
    expr: max by (topic) (increase(spanwatch_dead_letters_total[1h]) > 0 or (spanwatch_dead_letters_total
      > 0 unless last_over_time(spanwatch_dead_letters_total[1d] offset 1h)))
    labels:
      category: service
      severity: warning
    annotations:
      summary: 'Warning: messages in {{ $labels.topic }} could not be read'
      description: They are in the dead-letter topic, each with the reason.
      runbook: Unreadable messages
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=14'
  - alert: RecorderFailing
    expr: spanwatch_recorder_up == 0
    for: 10m
    labels:
      category: service
      severity: warning
    annotations:
      summary: 'Warning: nothing is reaching InfluxDB'
      description: Grafana's charts are out of date. Alerts are not affected, and the results are queued.
      runbook: InfluxDB
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=15'
  - alert: RecorderLostPoints
    expr: max by (job) (increase(spanwatch_recorder_refused_total[1h]) > 0 or (spanwatch_recorder_refused_total
      > 0 unless last_over_time(spanwatch_recorder_refused_total[1d] offset 1h))) or max by (job) (increase(spanwatch_recorder_dropped_total[1h])
      > 0 or (spanwatch_recorder_dropped_total > 0 unless last_over_time(spanwatch_recorder_dropped_total[1d]
      offset 1h)))
    labels:
      category: service
      severity: warning
    annotations:
      summary: 'Warning: InfluxDB lacks some results'
      description: It refused them, or the queue was full. The console still has them.
      runbook: InfluxDB
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=15'
  - alert: NotificationsFailing
    expr: |
      max by (job, route) (spanwatch_undelivered_notifications > 0)
      # Alertmanager tries again each minute, so this lasts for as long as the failure does.
      or max by (job, integration) (increase(alertmanager_notifications_failed_total[5m]) > 0)
    for: 10m
    labels:
      category: service
      severity: warning
    annotations:
      summary: 'Warning: messages by {{ or $labels.route $labels.integration }} are not being delivered'
      description: Someone who should hear of an alert may not.
      runbook: Nobody is told
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=16'
  - alert: NobodyIsTold
    expr: alertmanager_integrations == 0 or up{job="alertmanager"} == 0
    for: 5m
    labels:
      category: service
      severity: warning
    annotations:
      summary: 'Warning: Alertmanager is down or has no addresses'
      description: These alerts show only here. Addresses go in deploy/settings/receivers.toml.
      runbook: Nobody is told
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=16'
  - alert: Watchdog
    expr: vector(1)
    labels:
      category: service
      severity: none
    annotations:
      summary: Alerting works
      description: This always fires. Have an outside service call you when it stops.
      runbook: Watchdog
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=17'
- name: spanwatch-condition
  rules:
  - alert: InspectNow
    expr: |
      max by (bridge) (spanwatch_condition_urgent == 1)
      and on (bridge) spanwatch:due_alerts{category="structural", acknowledged="false", severity!="notice"}
    labels:
      category: condition
      severity: warning
    annotations:
      summary: 'Warning: inspect {{ $labels.bridge }} now'
      description: It has an open structural alert, which puts it at the top of the inspection list.
      runbook: Inspection needed
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=8'
      console_url: '{{ $externalLabels.console_url }}/condition'
  - alert: InspectionsOverdue
    expr: max(spanwatch_condition_overdue_bridges) > 0
    for: 1h
    labels:
      category: condition
      severity: warning
    annotations:
      summary: 'Warning: bridges past their legal inspection date: {{ $value }}'
      description: Inspect them, or enter the inspections that have been made.
      runbook: Inspection needed
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=8'
      console_url: '{{ $externalLabels.console_url }}/condition'
  - alert: MoreBridgesAtRisk
    expr: max(spanwatch_condition_high_risk_bridges) - max(last_over_time(spanwatch_condition_high_risk_bridges[1d]
      offset 1d)) > 0
    for: 1h
    labels:
      category: condition
      severity: warning
    annotations:
      summary: 'Warning: more bridges at high risk than yesterday, by {{ $value }}'
      description: The forecast gives more bridges a high chance of becoming Poor.
      runbook: More bridges at risk
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=9'
      console_url: '{{ $externalLabels.console_url }}/condition'
  - alert: ForecastOutOfDate
    expr: |
      max(spanwatch_condition_refresh_failed == 1 or spanwatch_condition_waiting_seconds > 3600
      or time() - spanwatch_condition_refreshed_timestamp_seconds > 2 * spanwatch_condition_refresh_interval_seconds)
    for: 15m
    labels:
      category: service
      severity: warning
    annotations:
      summary: 'Warning: the condition forecasts are out of date'
      description: A refresh failed or is late. The last good forecasts stay in use.
      runbook: Forecasts out of date
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=10'
      console_url: '{{ $externalLabels.console_url }}/condition'
  - alert: InspectionFilesRefused
    expr: max(spanwatch_condition_unread_files) > 0
    for: 15m
    labels:
      category: condition
      severity: warning
    annotations:
      summary: 'Warning: inspection files that could not be read: {{ $value }}'
      description: The forecasts lack their inspections.
      runbook: Forecasts out of date
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=10'
      console_url: '{{ $externalLabels.console_url }}/condition'
