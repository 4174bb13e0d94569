-- Every version of the comment on a period's report. Days are the site's own, in ISO 8601.
CREATE TABLE comments (bridge TEXT, first TEXT, last TEXT, version INTEGER, time REAL, by TEXT,
    text TEXT, PRIMARY KEY (bridge, first, last, version));

-- The last day for which a schedule's mail has been queued. A digest's bridge is ''.
CREATE TABLE mail_schedules (schedule TEXT, bridge TEXT, last TEXT, PRIMARY KEY (schedule, bridge));

CREATE TABLE mails (id INTEGER PRIMARY KEY, request TEXT, schedule TEXT, bridge TEXT, mailbox TEXT,
    first TEXT, last TEXT, since TEXT, by TEXT, queued REAL, state TEXT, sent REAL,
    attempts INTEGER, UNIQUE (request, schedule, bridge, mailbox));
CREATE INDEX waiting_mails ON mails (schedule, mailbox) WHERE state = 'waiting';
CREATE INDEX mails_by_bridge ON mails (bridge);
