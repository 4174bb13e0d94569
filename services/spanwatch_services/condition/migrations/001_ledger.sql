CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY, time REAL, kind, source, sender, digest,
    ratings,  -- JSON: the names of the cells that are ratings
    changes INTEGER, receipt, undone INTEGER
);
CREATE INDEX deliveries_by_source ON deliveries (source);
CREATE INDEX deliveries_by_ratings ON deliveries (ratings) WHERE undone IS NULL;
-- A later delivery's rows that an earlier one already had are not stored again.
CREATE TABLE repeats (earlier INTEGER, later INTEGER, PRIMARY KEY (earlier, later));
CREATE INDEX repeats_by_later ON repeats (later);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, delivery INTEGER, line INTEGER, bridge TEXT, date TEXT,
    withdraws INTEGER, cells TEXT, text TEXT
);
CREATE INDEX entries_by_inspection ON entries (bridge, date);
CREATE INDEX entries_with_text ON entries (bridge, date) WHERE text IS NOT NULL;
CREATE VIEW live AS SELECT entries.*, kind, source
    FROM entries CROSS JOIN deliveries ON deliveries.id = delivery WHERE undone IS NULL;
CREATE TABLE columns (name TEXT UNIQUE);

-- What follows is derived. Each body is the JSON of a pydantic model.
CREATE TABLE files (path TEXT PRIMARY KEY, stamp, problem);
CREATE TABLE versions (number INTEGER PRIMARY KEY, body);
CREATE TABLE refreshes (id INTEGER PRIMARY KEY, failed, exported DEFAULT 0, body, summary);
CREATE TABLE texts (body);
CREATE TABLE suggestions (
    bridge TEXT, date TEXT, model, waits, gap, body, PRIMARY KEY (bridge, date)
);
CREATE INDEX suggestions_by_waits ON suggestions (waits, gap, date);
