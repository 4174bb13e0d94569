"""A form that was sent after its login had run out is kept through logging in."""

from urllib.parse import urlencode

from anyio import from_thread
from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, ValidationError

from spanwatch.common.errors import InputError
from spanwatch_services.console.rendering import render


class HeldForm(BaseModel):
    """It travels in the login page, so the service keeps nothing for a stranger."""

    path: str
    fields: list[tuple[str, str]]

    @classmethod
    def read(cls, text: str) -> "HeldForm":
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            raise InputError("the form that was kept is damaged; fill it in again") from None


def ask_to_log_in(request: Request) -> Response:
    target = "?".join(filter(None, [request.url.path, request.url.query]))
    is_form = request.headers.get("content-type", "").startswith("application/x-www-form-url")
    if is_form and (fields := from_thread.run(_fields, request)):
        held = HeldForm(path=target, fields=fields).model_dump_json()
        return render(request, "login.html", None, 401, title="Log in", back="/", held=held)
    back = target if request.method == "GET" else "/"
    return RedirectResponse(f"/login?{urlencode({'back': back})}", 303)


async def _fields(request: Request) -> list[tuple[str, str]]:
    form = await request.form(max_files=0, max_fields=12_000)
    return [(name, str(value)) for name, value in form.multi_items()]
