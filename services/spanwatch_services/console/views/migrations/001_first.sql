CREATE TABLE views (id TEXT PRIMARY KEY, bridge TEXT, name TEXT, author TEXT, saved REAL, view TEXT,
    UNIQUE (bridge, name));

-- The image comes last, so that reading the rest of a row does not page through it.
CREATE TABLE drawings (id TEXT PRIMARY KEY, bridge TEXT, name TEXT, author TEXT, saved REAL,
    media_type TEXT, checksum TEXT, image BLOB, UNIQUE (bridge, name));
CREATE TABLE places (drawing TEXT, channel TEXT, x REAL, y REAL,
    PRIMARY KEY (drawing, channel)) WITHOUT ROWID;
