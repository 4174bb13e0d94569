CREATE TABLE bridges (bridge TEXT PRIMARY KEY, offset INTEGER, status TEXT, historic_at REAL,
    parts INTEGER);
CREATE TABLE retired (bridge TEXT PRIMARY KEY);
CREATE TABLE sites (bridge TEXT PRIMARY KEY, site TEXT);
CREATE TABLE latest (bridge TEXT PRIMARY KEY, steps TEXT);

CREATE TABLE rejects (bridge TEXT, offset INTEGER, received REAL, rejected TEXT,
    PRIMARY KEY (bridge, offset));

CREATE TABLE alerts (id TEXT PRIMARY KEY, bridge TEXT, category TEXT, urgency INTEGER, raised REAL,
    cleared REAL, stored REAL, alert TEXT);
CREATE INDEX open_alerts ON alerts (bridge) WHERE cleared IS NULL;
CREATE INDEX alerts_by_time ON alerts (bridge, raised, cleared);
CREATE INDEX alerts_by_end ON alerts (cleared) WHERE cleared IS NOT NULL;
CREATE INDEX alerts_by_urgency ON alerts (urgency, raised DESC);
CREATE INDEX bridge_alerts_by_urgency ON alerts (bridge, urgency, raised DESC);
CREATE TABLE alert_channels (alert TEXT, bridge TEXT, channel TEXT,
    PRIMARY KEY (bridge, channel, alert)) WITHOUT ROWID;
CREATE INDEX channels_by_alert ON alert_channels (alert);

CREATE TABLE early (bridge TEXT, alert TEXT, offset INTEGER,
    deferred TEXT, PRIMARY KEY (bridge, alert)) WITHOUT ROWID;

CREATE TABLE events (id INTEGER PRIMARY KEY, bridge TEXT, offset INTEGER, time REAL, command TEXT,
    event TEXT);
CREATE INDEX events_by_offset ON events (bridge, offset);
CREATE INDEX events_by_time ON events (bridge, time);
CREATE INDEX events_by_command ON events (bridge, command, offset);
CREATE TABLE event_alerts (bridge TEXT, alert TEXT, event INTEGER,
    PRIMARY KEY (bridge, alert, event)) WITHOUT ROWID;

CREATE TABLE recent (bridge TEXT, first INTEGER, channels TEXT, records BLOB,
    PRIMARY KEY (bridge, first));
CREATE TABLE chunks (bridge TEXT, channel TEXT, first INTEGER, last INTEGER, records BLOB,
    PRIMARY KEY (bridge, channel, first));
CREATE TABLE summaries (bridge TEXT, channel TEXT, first INTEGER, steps INTEGER, good INTEGER,
    judged INTEGER, inside INTEGER, minimum REAL, maximum REAL,
    PRIMARY KEY (bridge, channel, first)) WITHOUT ROWID;

CREATE TABLE notices (id INTEGER PRIMARY KEY AUTOINCREMENT,
    alert TEXT, destination TEXT, route TEXT, kind TEXT,
    severity TEXT, queued REAL, sent REAL, attempts INTEGER, next_try REAL, standing INTEGER);
CREATE INDEX notices_by_alert ON notices (alert);
CREATE INDEX standing_notices ON notices (alert) WHERE standing;
CREATE INDEX waiting_notices ON notices (destination, severity) WHERE sent IS NULL;
