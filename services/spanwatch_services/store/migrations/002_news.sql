-- Alerts that people must hear of, even if they are over before anyone has been told.
CREATE TABLE news (alert TEXT PRIMARY KEY, stage INTEGER, time REAL, planned INTEGER);
CREATE INDEX unplanned_news ON news (alert) WHERE NOT planned;
CREATE INDEX news_by_time ON news (time);
