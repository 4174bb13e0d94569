"""`spanwatch serve`: every service in one process, and the data folder that they share."""
