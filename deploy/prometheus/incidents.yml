# Written by `python deploy/generate`. Make changes there.
groups:
- name: spanwatch-incidents
  rules:
  - record: spanwatch:services_down
    expr: |
      up{job=~"spanwatch(-.+)?"} == 0
      # These are found by DNS, so a dead one leaves no target behind.
      or (absent(up{job="spanwatch-limits"}) and on () up{job="spanwatch-console"})
      or (absent(up{job="spanwatch-detector"}) and on () up{job="spanwatch-console"})
  - record: spanwatch:incident_causes
    expr: |
      max by (cause, bridge, alert, stage, job, topic, route, integration, category, severity, alertstate, type) (
        label_replace(ALERTS{alertname!="Incident"}, "cause", "$1", "alertname", "(.+)")
      )
  - record: spanwatch:earlier_incidents
    expr: last_over_time(spanwatch:incidents[259200s]) > 0
  - record: spanwatch:incidents
    expr: |
      # The evaluations that each has left. They run out once nothing holds it open.
      (
        (spanwatch:earlier_incidents and on (cause, bridge, alert, stage, job, topic, route, integration) spanwatch:incident_causes)
        # Acknowledging ends nothing.
        or (spanwatch:earlier_incidents and on (bridge, alert) spanwatch_alert_raised_timestamp_seconds)
        or (spanwatch:earlier_incidents{cause="BridgeSilent"} and on (bridge) spanwatch_bridge_fresh_channels == 0)
        or (spanwatch:earlier_incidents{cause="InspectNow"} and on (bridge) spanwatch_condition_urgent == 1)
        # Nor does a lack of news.
        or (spanwatch:earlier_incidents{alert!=""} unless on (bridge) spanwatch_bridge_catching_up == 0)
        or (spanwatch:earlier_incidents{alert=""} and on (job) spanwatch:services_down)
        or (spanwatch:earlier_incidents{alert="", job=""} and on () spanwatch:services_down)
      ) * 0 + 8
      or spanwatch:earlier_incidents - 1
      # A new one keeps the severity that it opens with. A cause holds back its symptoms.
      or on (cause, bridge, alert, stage, job, topic, route, integration) max without (alertstate) (
        spanwatch:incident_causes{cause=~"StructuralChange|LimitExceeded|TrafficChange|SensorFault|BriefAlert|BridgeSilent|BridgeNeverLive|HistoryStillLoading|ServiceDown|ServiceUnhealthy|ServiceDegraded|DetectorFailing|DetectorBehind|ConsumerLag|DeadLetters|RecorderFailing|RecorderLostPoints|NotificationsFailing|NobodyIsTold|InspectNow|InspectionsOverdue|MoreBridgesAtRisk|ForecastOutOfDate|InspectionFilesRefused", alertstate="firing"}
        unless (spanwatch:incident_causes{cause=~"SensorFault", alertstate="firing", type="silent"}
          and on (bridge) spanwatch:incident_causes{cause=~"BridgeSilent", alertstate="firing"})
        unless (spanwatch:incident_causes{cause=~"ServiceDegraded|ConsumerLag", alertstate="firing"}
          and on (job) spanwatch:incident_causes{cause=~"ServiceUnhealthy", alertstate="firing"})
        unless (spanwatch:incident_causes{cause=~"DetectorBehind", alertstate="firing"}
          and on (bridge) spanwatch:incident_causes{cause=~"DetectorFailing", alertstate="firing"})
      ) * 0 + 8
  - alert: Incident
    expr: |
      (spanwatch:incidents{cause="StructuralChange"} > 0) * on (bridge, alert) group_left (outcome) group by (bridge, alert, outcome) (
        label_replace(last_over_time(spanwatch_alert_withdrawn_timestamp_seconds[15m]), "outcome", "withdrawn", "", "")
        unless on (bridge, alert) spanwatch_alert_raised_timestamp_seconds
      )
      or ignoring (outcome) spanwatch:incidents{cause="StructuralChange"} > 0
    labels:
      cause: StructuralChange
    annotations:
      summary: '{{ if $labels.outcome }}Withdrawn, not an all-clear. {{ end }}{{ $labels.severity | title
        }}{{ if $labels.stage }}, and worse{{ end }}: structural change at {{ $labels.bridge }}, {{ with
        printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m])
        or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert |
        query }}{{ (first .).Labels.channel }}{{ end }}'
      description: '{{ if $labels.outcome }}It was {{ with printf "last_over_time(spanwatch_alert_withdrawn_timestamp_seconds{alert=%[1]q}[15m])"
        $labels.alert | query }}{{ (first .).Labels.resolution }}{{ end }}. {{ end }}{{ with printf "spanwatch:due_alerts{alert=%[1]q}
        or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m]) or on (bridge,
        alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert | query }}{{ (first
        .).Labels.summary }}{{ end }}'
      runbook: Structural change
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=1'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: |
      (spanwatch:incidents{cause="LimitExceeded"} > 0) * on (bridge, alert) group_left (outcome) group by (bridge, alert, outcome) (
        label_replace(last_over_time(spanwatch_alert_withdrawn_timestamp_seconds[15m]), "outcome", "withdrawn", "", "")
        unless on (bridge, alert) spanwatch_alert_raised_timestamp_seconds
      )
      or ignoring (outcome) spanwatch:incidents{cause="LimitExceeded"} > 0
    labels:
      cause: LimitExceeded
    annotations:
      summary: '{{ if $labels.outcome }}Withdrawn, not an all-clear. {{ end }}{{ $labels.severity | title
        }}{{ if $labels.stage }}, and worse{{ end }}: limit exceeded at {{ $labels.bridge }}, {{ with
        printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m])
        or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert |
        query }}{{ (first .).Labels.channel }}{{ end }}'
      description: '{{ if $labels.outcome }}It was {{ with printf "last_over_time(spanwatch_alert_withdrawn_timestamp_seconds{alert=%[1]q}[15m])"
        $labels.alert | query }}{{ (first .).Labels.resolution }}{{ end }}. {{ end }}{{ with printf "spanwatch:due_alerts{alert=%[1]q}
        or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m]) or on (bridge,
        alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert | query }}{{ (first
        .).Labels.summary }}{{ end }}'
      runbook: Limit exceeded
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=2'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: |
      (spanwatch:incidents{cause="TrafficChange"} > 0) * on (bridge, alert) group_left (outcome) group by (bridge, alert, outcome) (
        label_replace(last_over_time(spanwatch_alert_withdrawn_timestamp_seconds[15m]), "outcome", "withdrawn", "", "")
        unless on (bridge, alert) spanwatch_alert_raised_timestamp_seconds
      )
      or ignoring (outcome) spanwatch:incidents{cause="TrafficChange"} > 0
    labels:
      cause: TrafficChange
    annotations:
      summary: '{{ if $labels.outcome }}Withdrawn, not an all-clear. {{ end }}{{ $labels.severity | title
        }}{{ if $labels.stage }}, and worse{{ end }}: unusual traffic at {{ $labels.bridge }}, {{ with
        printf "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m])
        or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert |
        query }}{{ (first .).Labels.channel }}{{ end }}'
      description: '{{ if $labels.outcome }}It was {{ with printf "last_over_time(spanwatch_alert_withdrawn_timestamp_seconds{alert=%[1]q}[15m])"
        $labels.alert | query }}{{ (first .).Labels.resolution }}{{ end }}. {{ end }}{{ with printf "spanwatch:due_alerts{alert=%[1]q}
        or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m]) or on (bridge,
        alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert | query }}{{ (first
        .).Labels.summary }}{{ end }}'
      runbook: Unusual traffic
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=3'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: |
      (spanwatch:incidents{cause="SensorFault"} > 0) * on (bridge, alert) group_left (outcome) group by (bridge, alert, outcome) (
        label_replace(last_over_time(spanwatch_alert_withdrawn_timestamp_seconds[15m]), "outcome", "withdrawn", "", "")
        unless on (bridge, alert) spanwatch_alert_raised_timestamp_seconds
      )
      or ignoring (outcome) spanwatch:incidents{cause="SensorFault"} > 0
    labels:
      cause: SensorFault
    annotations:
      summary: '{{ if $labels.outcome }}Withdrawn, not an all-clear. {{ end }}{{ $labels.severity | title
        }}{{ if $labels.stage }}, and worse{{ end }}: sensor fault at {{ $labels.bridge }}, {{ with printf
        "spanwatch:due_alerts{alert=%[1]q} or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m])
        or on (bridge, alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert |
        query }}{{ (first .).Labels.channel }}{{ end }}'
      description: '{{ if $labels.outcome }}It was {{ with printf "last_over_time(spanwatch_alert_withdrawn_timestamp_seconds{alert=%[1]q}[15m])"
        $labels.alert | query }}{{ (first .).Labels.resolution }}{{ end }}. {{ end }}{{ with printf "spanwatch:due_alerts{alert=%[1]q}
        or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m]) or on (bridge,
        alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert | query }}{{ (first
        .).Labels.summary }}{{ end }}'
      runbook: Sensor fault
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=4'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: |
      (spanwatch:incidents{cause="BriefAlert"} > 0) * on (bridge, alert) group_left (outcome) group by (bridge, alert, outcome) (
        label_replace(last_over_time(spanwatch_alert_withdrawn_timestamp_seconds[15m]), "outcome", "withdrawn", "", "")
        unless on (bridge, alert) spanwatch_alert_raised_timestamp_seconds
      )
      or ignoring (outcome) spanwatch:incidents{cause="BriefAlert"} > 0
    labels:
      cause: BriefAlert
    annotations:
      summary: '{{ if $labels.outcome }}Withdrawn, not an all-clear. {{ end }}{{ $labels.severity | title
        }}, now over: a {{ $labels.category }} alert at {{ $labels.bridge }}, {{ with printf "spanwatch:due_alerts{alert=%[1]q}
        or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m]) or on (bridge,
        alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert | query }}{{ (first
        .).Labels.channel }}{{ end }}'
      description: '{{ if $labels.outcome }}It was {{ with printf "last_over_time(spanwatch_alert_withdrawn_timestamp_seconds{alert=%[1]q}[15m])"
        $labels.alert | query }}{{ (first .).Labels.resolution }}{{ end }}. {{ end }}{{ with printf "spanwatch:due_alerts{alert=%[1]q}
        or on (bridge, alert) last_over_time(spanwatch:missed_alerts{alert=%[1]q}[15m]) or on (bridge,
        alert) last_over_time(spanwatch:due_alerts{alert=%[1]q}[15m])" $labels.alert | query }}{{ (first
        .).Labels.summary }}{{ end }} It was over before anyone could be told. The console says how it
        ended.'
      runbook: Brief alert
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=18'
      console_url: '{{ $externalLabels.console_url }}/alerts/{{ $labels.alert }}'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="BridgeSilent"} > 0
    labels:
      cause: BridgeSilent
    annotations:
      summary: 'Critical: {{ $labels.bridge }} is not being watched'
      description: None of its channels has a current value, so no change in the bridge would be noticed.
      runbook: Bridge not watched
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=6'
      console_url: '{{ $externalLabels.console_url }}/bridges/{{ $labels.bridge | urlquery }}'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="BridgeNeverLive"} > 0
    labels:
      cause: BridgeNeverLive
    annotations:
      summary: 'Warning: {{ $labels.bridge }} has never sent a current reading'
      description: It has a site file, but it is not being watched.
      runbook: Bridge not watched
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=6'
      console_url: '{{ $externalLabels.console_url }}/bridges/{{ $labels.bridge | urlquery }}'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="HistoryStillLoading"} > 0
    labels:
      cause: HistoryStillLoading
    annotations:
      summary: 'Warning: {{ $labels.bridge }} has sent only old readings for two hours'
      description: Unless you are loading history, its logger's clock or the detector is behind.
      runbook: Old readings only
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=7'
      console_url: '{{ $externalLabels.console_url }}/bridges/{{ $labels.bridge | urlquery }}'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="ServiceDown"} > 0
    labels:
      cause: ServiceDown
    annotations:
      summary: 'Critical: {{ $labels.job }} is down'
      description: Prometheus cannot read its metrics. Until it can, new alerts may not reach anyone.
      runbook: Service down
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=11'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="ServiceUnhealthy"} > 0
    labels:
      cause: ServiceUnhealthy
    annotations:
      summary: 'Critical: {{ $labels.job }} is failing'
      description: It runs, but its health check fails. Readings may not be stored or judged.
      runbook: Service failing
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=12'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="ServiceDegraded"} > 0
    labels:
      cause: ServiceDegraded
    annotations:
      summary: 'Warning: {{ $labels.job }} has a problem'
      description: Its log and /healthz name it.
      runbook: Service failing
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=12'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="DetectorFailing"} > 0
    labels:
      cause: DetectorFailing
    annotations:
      summary: 'Critical: the detector of {{ $labels.bridge }} is failing'
      description: It is stalled, or it has left out a message. Changes in the bridge may go unnoticed.
      runbook: Service failing
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=12'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="DetectorBehind"} > 0
    labels:
      cause: DetectorBehind
    annotations:
      summary: 'Warning: the detector of {{ $labels.bridge }} is falling behind'
      description: 'Its alerts will be late. Messages waiting: one or more.'
      runbook: Falling behind
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=13'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="ConsumerLag"} > 0
    labels:
      cause: ConsumerLag
    annotations:
      summary: 'Warning: {{ $labels.job }} is falling behind'
      description: 'Messages waiting in {{ $labels.topic }}: one or more.'
      runbook: Falling behind
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=13'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="DeadLetters"} > 0
    labels:
      cause: DeadLetters
    annotations:
      summary: 'Warning: messages in {{ $labels.topic }} could not be read'
      description: They are in the dead-letter topic, each with the reason.
      runbook: Unreadable messages
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=14'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="RecorderFailing"} > 0
    labels:
      cause: RecorderFailing
    annotations:
      summary: 'Warning: nothing is reaching InfluxDB'
      description: Grafana's charts are out of date. Alerts are not affected, and the results are queued.
      runbook: InfluxDB
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=15'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="RecorderLostPoints"} > 0
    labels:
      cause: RecorderLostPoints
    annotations:
      summary: 'Warning: InfluxDB lacks some results'
      description: It refused them, or the queue was full. The console still has them.
      runbook: InfluxDB
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=15'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="NotificationsFailing"} > 0
    labels:
      cause: NotificationsFailing
    annotations:
      summary: 'Warning: messages by {{ or $labels.route $labels.integration }} are not being delivered'
      description: Someone who should hear of an alert may not.
      runbook: Nobody is told
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=16'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="NobodyIsTold"} > 0
    labels:
      cause: NobodyIsTold
    annotations:
      summary: 'Warning: Alertmanager is down or has no addresses'
      description: These alerts show only here. Addresses go in deploy/settings/receivers.toml.
      runbook: Nobody is told
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=16'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="InspectNow"} > 0
    labels:
      cause: InspectNow
    annotations:
      summary: 'Warning: inspect {{ $labels.bridge }} now'
      description: It has an open structural alert, which puts it at the top of the inspection list.
      runbook: Inspection needed
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=8'
      console_url: '{{ $externalLabels.console_url }}/condition'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="InspectionsOverdue"} > 0
    labels:
      cause: InspectionsOverdue
    annotations:
      summary: 'Warning: bridges past their legal inspection date: one or more'
      description: Inspect them, or enter the inspections that have been made.
      runbook: Inspection needed
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=8'
      console_url: '{{ $externalLabels.console_url }}/condition'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="MoreBridgesAtRisk"} > 0
    labels:
      cause: MoreBridgesAtRisk
    annotations:
      summary: 'Warning: more bridges at high risk than yesterday, by one or more'
      description: The forecast gives more bridges a high chance of becoming Poor.
      runbook: More bridges at risk
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=9'
      console_url: '{{ $externalLabels.console_url }}/condition'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="ForecastOutOfDate"} > 0
    labels:
      cause: ForecastOutOfDate
    annotations:
      summary: 'Warning: the condition forecasts are out of date'
      description: A refresh failed or is late. The last good forecasts stay in use.
      runbook: Forecasts out of date
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=10'
      console_url: '{{ $externalLabels.console_url }}/condition'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
  - alert: Incident
    expr: spanwatch:incidents{cause="InspectionFilesRefused"} > 0
    labels:
      cause: InspectionFilesRefused
    annotations:
      summary: 'Warning: inspection files that could not be read: one or more'
      description: The forecasts lack their inspections.
      runbook: Forecasts out of date
      runbook_url: '{{ $externalLabels.grafana_url }}/d/spanwatch-runbooks?viewPanel=10'
      console_url: '{{ $externalLabels.console_url }}/condition'
      ended: '{{ if eq $value 1.0 }}yes{{ end }}'
