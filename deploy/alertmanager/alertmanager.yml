# Who gets which alert, and how often. Addresses belong in deploy/settings/receivers.toml.
templates: [messages.tmpl]

route:
  receiver: operations
  group_by: [alertname, bridge]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h
  routes:
    # A pager follows each of spanwatch's alerts by its `Incident`, and takes others as they come.
    # It knows an incident by the route's matchers and the group's labels, so a change to either
    # opens them all anew.
    - matchers: &incidents_and_others
        - "alertname!~\"StructuralChange|LimitExceeded|TrafficChange|SensorFault|BriefAlert|\
          AlertWithdrawn|AlertClosed|BridgeSilent|BridgeNeverLive|HistoryStillLoading|ServiceDown|\
          ServiceUnhealthy|ServiceDegraded|DetectorFailing|DetectorBehind|ConsumerLag|DeadLetters|\
          RecorderFailing|RecorderLostPoints|NotificationsFailing|NobodyIsTold|Watchdog|InspectNow|\
          InspectionsOverdue|MoreBridgesAtRisk|ForecastOutOfDate|InspectionFilesRefused\""
      receiver: operations-pagers
      continue: true
      group_by: [alertname, cause, bridge, alert, stage, job, topic, route, integration]
      # Pagers repeat by themselves. Alertmanager's --data.retention must be as long.
      repeat_interval: 365d
      routes:
        # With the same matchers, it is one incident at a pager that both audiences share.
        - matchers: ['cause="BridgeSilent"']
          receiver: structural-pagers
          continue: true
        - matchers: ['cause="BridgeSilent"']
          receiver: sensors-pagers
        - matchers: ['category=~"structural|limit|traffic"']
          receiver: structural-pagers
        - matchers: ['category="sensor"']
          receiver: sensors-pagers
        - matchers: ['category="condition"']
          receiver: assets-pagers
    - matchers: ['alertname="Incident"']
      receiver: nobody
    - matchers: ['alertname="Watchdog"']
      receiver: watchdog
      group_wait: 0s
      repeat_interval: 1m
    # The engineer must know that the bridge is unwatched, and the technician must mend it.
    - matchers: ['alertname="BridgeSilent"']
      receiver: structural
      continue: true
    - matchers: ['category=~"structural|limit|traffic"']
      receiver: structural
    - matchers: ['category="sensor"']
      receiver: sensors
      repeat_interval: 24h
    - matchers: ['category="condition"']
      receiver: assets
      repeat_interval: 96h
    - matchers: *incidents_and_others
      receiver: operations

# Nothing holds back a structural, limit or traffic alert.
inhibit_rules:
  - source_matchers: ['alertname="BridgeSilent"']
    target_matchers: ['alertname="SensorFault"', 'type="silent"']
    equal: [bridge]
  - source_matchers: ['alertname="ServiceUnhealthy"']
    target_matchers: ['alertname=~"ServiceDegraded|ConsumerLag"']
    equal: [job]
  - source_matchers: ['alertname="DetectorFailing"']
    target_matchers: ['alertname="DetectorBehind"']
    equal: [bridge]

# The setup step replaces the rest of this file. Only pagers get `send_resolved`. Other alerts
# than `Incident` also stop firing when they are acknowledged or Prometheus is down, so for mail and
# chat the all-clear is an alert of its own.
receivers:
  - name: structural
  - name: sensors
  - name: operations
  - name: assets
  - name: structural-pagers
  - name: sensors-pagers
  - name: operations-pagers
  - name: assets-pagers
  - name: watchdog
  - name: nobody
