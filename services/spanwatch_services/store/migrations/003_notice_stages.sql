-- The stage of the alert that a notice tells of.
ALTER TABLE notices ADD COLUMN stage INTEGER NOT NULL DEFAULT 0;

DROP INDEX notices_by_alert;
CREATE INDEX notices_by_alert ON notices (alert, destination);

-- What stands is the last notice that was delivered, even while another one waits.
UPDATE notices SET standing = 1 WHERE kind != 'cleared' AND id IN (
    SELECT max(told.id) FROM notices AS waiting JOIN notices AS told USING (alert, destination)
    WHERE waiting.sent IS NULL AND told.sent IS NOT NULL GROUP BY alert, destination);
UPDATE notices SET standing = 0 WHERE sent IS NULL;
