-- The limits are a consumer of their own, and start from where the detector had come to.
DROP TABLE early;
CREATE TABLE limits (bridge TEXT PRIMARY KEY, offset INTEGER, status TEXT, historic_at REAL,
    ahead_since REAL);
INSERT INTO limits
    SELECT bridge, offset, json_object('live', json_extract(status, '$.live')), historic_at, NULL FROM bridges;

-- The last entry of the log at which each author's alerts changed.
CREATE TABLE authors (bridge TEXT, author TEXT, offset INTEGER, PRIMARY KEY (bridge, author));
INSERT INTO authors SELECT bridge, 'detector', offset FROM bridges;
INSERT INTO authors SELECT bridge, 'limits', offset FROM bridges;

ALTER TABLE bridges ADD COLUMN last_step INTEGER;

-- A command of version 1 has no decision: its line in the history says what it touched.
CREATE TABLE commands (bridge TEXT, id TEXT, standing INTEGER, decision TEXT,
    PRIMARY KEY (bridge, id));
INSERT OR IGNORE INTO commands
    SELECT bridge, command, command IN (SELECT value FROM json_each(status, '$.undoable')), NULL
    FROM events JOIN bridges USING (bridge)
    WHERE command IS NOT NULL AND json_extract(event, '$.error') = '' ORDER BY events.id;
