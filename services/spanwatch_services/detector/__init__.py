"""From the log, through each bridge's Monitor, to results and alerts."""
