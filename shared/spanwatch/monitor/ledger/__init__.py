"""What outlasts every model: alerts, operators' commands and exclusion periods.

All are keyed by channel name and UTC time.
"""

from spanwatch.monitor.ledger.ledger import Ledger

__all__ = ["Ledger"]
