"""Every failure as a status and one sentence."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from spanwatch.common.errors import InputError
from spanwatch_services.runtime.log import Overloaded, Unavailable

FORESEEN = (HTTPException, RequestValidationError, InputError, Unavailable, ClientDisconnect)


def explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError() | ValidationError():
            return 422, _first_cause(error.errors())
        case Unavailable():
            return 429 if isinstance(error, Overloaded) else 503, f"{error}; try again shortly"
    return 422, str(error)


def error_response(status: int, message: str) -> JSONResponse:
    """In the shape that InfluxDB's clients show to their users."""
    headers = {401: {"WWW-Authenticate": "Bearer"}}.get(status, {})
    headers |= {"Retry-After": "5"} if status in (429, 503) else {}
    text = message.encode(errors="replace").decode()
    return JSONResponse(
        {"code": HTTPStatus(status).phrase.lower(), "message": text}, status, headers
    )


def _first_cause(errors: Sequence[Mapping[str, Any]]) -> str:
    """Without the input, which may be a password."""
    place = ".".join(str(part) for part in errors[0]["loc"] if part not in ("body", "query"))
    return ": ".join(filter(None, [place, errors[0]["msg"].removeprefix("Value error, ")]))
