"""The only owner of limit alerts: a consumer of the log that never waits for a model."""
