-- Derived, to find ids that look alike. The next delivery fills in `loose`.
CREATE TABLE bridges (id TEXT PRIMARY KEY, loose TEXT) WITHOUT ROWID;
CREATE INDEX bridges_by_loose ON bridges (loose);
INSERT INTO bridges (id) SELECT DISTINCT bridge FROM entries;

-- A year alone was dated 1 July, also while that was still to come. Nothing else could be.
DELETE FROM suggestions WHERE date > date('now', '+1 day');
UPDATE entries SET date = substr(date, 1, 4) || '-01-01' WHERE date > date('now', '+1 day');

-- A confirmation names its inspection.
CREATE TEMP TABLE named (delivery INTEGER PRIMARY KEY, inspection);
INSERT INTO named SELECT delivery, bridge || ', ' || date || ': ' FROM entries
    WHERE delivery IN (SELECT id FROM deliveries WHERE kind = 'confirmation');
UPDATE deliveries
    SET source = (SELECT inspection FROM named WHERE delivery = id)
        || lower(substr(source, 1, 1)) || substr(source, 2)
    WHERE id IN (SELECT delivery FROM named);
DROP TABLE named;
