"""A process's bridges take turns at judging late readings, since each needs a second monitor.

They share one processor, so a few at a time finish no later than all at once.
"""

import time

AT_ONCE = 2  # more would leave too little of the processor for current readings
LONGEST_SECONDS = 60  # after which a revision goes on, but no longer keeps another waiting
ASKED_A_SECOND = 10  # by all that wait together
_waiting: set[str] = set()
_began: dict[str, float] = {}  # by bridge


def wait(bridge: str) -> float:
    """0 if it may begin, or else the seconds after which to ask again."""
    since = time.monotonic() - LONGEST_SECONDS
    others = sum(began > since for name, began in _began.copy().items() if name != bridge)
    if others < AT_ONCE:
        return 0
    _waiting.add(bridge)
    return max(1, len(_waiting) / ASKED_A_SECOND)


def begin(bridge: str) -> None:
    _waiting.discard(bridge)
    _began[bridge] = time.monotonic()


def end(bridge: str) -> None:
    _began.pop(bridge, None)
