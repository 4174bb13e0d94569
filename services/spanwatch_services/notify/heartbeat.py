"""The heartbeat, by which a service elsewhere notices that this one cannot warn."""

from collections.abc import Callable

import httpx

from spanwatch_services.runtime.config import Heartbeat
from spanwatch_services.runtime.log import Unavailable


def beat(heartbeat: Heartbeat, can_warn: Callable[[], bool]) -> None:
    """Silence is the alarm, so say nothing while alerts could not reach anyone."""
    if can_warn():
        try:
            response = httpx.get(heartbeat.url.get_secret_value(), timeout=10)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"cannot be sent ({type(error).__name__})") from None
        if not response.is_success:
            raise Unavailable(f"was answered with {response.status_code}")
