-- Chunks stay as they are, and are packed a few at a time as new results come.
-- The columns that plots of many years need come first, so SQLite can stop reading after them.
CREATE TABLE packs (bridge TEXT, channel TEXT, first INTEGER, last INTEGER, steps INTEGER,
    time BLOB, status BLOB, value BLOB, movement BLOB,
    expected BLOB, half_width BLOB, minimum BLOB, maximum BLOB, score BLOB);
CREATE UNIQUE INDEX packs_in_order ON packs (bridge, channel, last, first);
