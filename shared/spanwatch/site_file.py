"""Read a site file, with errors that name the file, key and cause."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from spanwatch.errors import InputError
from spanwatch.site import Site


def load_site(path: str | Path) -> Site:
    """The site that the TOML file at `path` describes."""
    try:
        document = tomllib.loads(Path(path).read_text("utf-8-sig"))
        zone = Site.model_validate(document).bridge.zone
        return Site.model_validate(document, context={"zone": zone})
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, ValidationError) as error:
        raise InputError(f"{path}: {error}") from None
