-- Each body and summary is the JSON of a pydantic model.
CREATE TABLE requests (id INTEGER PRIMARY KEY, time, sender, body);

-- What follows is derived. Attempt 1 is the last good one, and 2 a failure since.
CREATE TABLE attempts (id INTEGER PRIMARY KEY, body, summary, workbook);
CREATE TABLE jobs (
    bridge TEXT, year INTEGER, treatment TEXT, cost REAL, name TEXT, kind, risk_removed REAL, reason,
    words
);
