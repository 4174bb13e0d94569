"""Values in the settings that refer to something else: paths, variables and files of secrets."""

import os
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, unquote

from pydantic import AfterValidator, SecretStr, ValidationInfo

_REFERENCE = re.compile(r"\$\{(?:(\w+)|file:(.+?))\}")


class Url(SecretStr):
    """A secret URL. It is known by its `unescaped` form, in which variables stand as they are."""

    def __init__(self, url: str, unescaped: str | None = None) -> None:
        super().__init__(url)
        self.unescaped = SecretStr(unescaped or url)


def _from_home(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts at the folder of the settings file."""
    return (info.context or {}).get("home", Path()) / path


def _value(reference: re.Match[str]) -> str:
    variable, file = reference.groups()
    if file:
        try:
            return Path(file).read_text("utf-8").strip()
        except OSError as error:
            raise ValueError(f"{file}: {error.strerror}") from None
    if variable not in os.environ:
        raise ValueError(f"the environment variable {variable} is not set")
    return os.environ[variable]


def _looked_up(secret: SecretStr) -> SecretStr:
    """Fill in each ${VARIABLE} and ${file:PATH}."""
    return SecretStr(_REFERENCE.sub(_value, secret.get_secret_value()))


def _looked_up_in_url(secret: SecretStr) -> Url:
    """Likewise, but a user name or password is escaped, so that it may hold any character."""
    template = secret.get_secret_value()
    outline = _REFERENCE.sub(lambda reference: "_" * len(reference[0]), template)

    def value(reference: re.Match[str]) -> str:
        text, before = _value(reference), outline[: reference.start()]
        login = re.search(r"://([^/?#@\s]*)$", before)
        if login and re.match(r"[^/?#\s]*@", outline[reference.end() :]):
            is_whole_login = not login[1] and outline[reference.end()] == "@"  # user:password
            parts = text.split(":", 1) if is_whole_login else [text]
            return ":".join(_escaped(part, "/?#@:") for part in parts)
        if re.search(r"[?&]\w*(user|pass|password|token|key|secret)=[^&]*$", before):
            return _escaped(text, "&")
        return text

    return Url(_REFERENCE.sub(value, template), _REFERENCE.sub(_value, template))


def _escaped(text: str, delimiters: str) -> str:
    """Text that was escaped by hand stays as it is.

    >>> [_escaped(text, "/@") for text in ("p@ss", "p%40ss", "p%40s/s", "100%", "5%41", "5%ab")]
    ['p%40ss', 'p%40ss', 'p%2540s%2Fs', '100%25', '5%2541', '5%25ab']
    """
    escape = r"(?:%[0-9a-fA-F]{2})+"
    meant = unquote("".join(re.findall(escape, text)))
    needed_escaping = meant.isprintable() and not re.search("[A-Za-z0-9\ufffd]", meant)
    is_rest_safe = not set(re.sub(escape, "", text)) & {"%", *delimiters}
    return text if meant and needed_escaping and is_rest_safe else quote(text, safe="")


def _place(text: str, info: ValidationInfo) -> str:
    """A folder or an fsspec URL."""
    return text.rstrip("/") if "://" in text else str(_from_home(Path(text), info))


Secret = Annotated[SecretStr, AfterValidator(_looked_up)]
SecretUrl = Annotated[Url, AfterValidator(_looked_up_in_url)]
HomePath = Annotated[Path, AfterValidator(_from_home)]
FolderOrUrl = Annotated[str, AfterValidator(_place)]
