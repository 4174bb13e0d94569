"""Which uploads are taken as drawings, and how they are served so that none can run script."""

import re
import struct
from xml.parsers import expat

from fastapi import HTTPException

from spanwatch.common.errors import InputError
from spanwatch_services.web.guard import MAX_DRAWING

MAX_BYTES, MAX_SVG_BYTES = MAX_DRAWING, 5_000_000
MAX_PIXELS = 60_000_000
MAX_DEPTH = 200  # of an SVG's elements
# Pages show a drawing only as an <img>. This is for one that is opened at its own address.
POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"

_PNG, _PNG_END = b"\x89PNG\r\n\x1a\n", b"IEND\xaeB`\x82"
_JPEG_FRAMES = {0xC0, 0xC1, 0xC2}  # baseline, extended and progressive: all that browsers show
_MOST_SEGMENTS = 10_000
_SVG = "http://www.w3.org/2000/svg svg"
_ACTIVE = {"script", "handler", "iframe", "frame", "embed", "object", "meta"}


def media_type(data: bytes) -> str:
    """By its content, never by its name. Raises InputError unless it is fit to show."""
    if len(data) > MAX_BYTES:
        raise HTTPException(413, f"a drawing may have at most {MAX_BYTES // 10**6} MB")
    if data.startswith(_PNG):
        is_whole = data[12:16] == b"IHDR" and _PNG_END in data[24:]
        _check_size("PNG", struct.unpack(">II", data[16:24]) if is_whole else (0, 0))
        return "image/png"
    if data.startswith(b"\xff\xd8"):
        _check_size("JPEG", _jpeg_size(data))
        return "image/jpeg"
    if not data.lstrip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n").startswith(b"<"):
        raise InputError("this is not a PNG, JPEG or SVG file; export the drawing as one of those")
    _check_svg(data)
    return "image/svg+xml"


def _check_size(form: str, size: tuple[int, ...]) -> None:
    if 0 in size:
        raise InputError(f"this {form} file is damaged or cut short")
    if size[0] * size[1] > MAX_PIXELS:
        raise InputError(f"a drawing may have at most {MAX_PIXELS // 10**6} million pixels")


def _jpeg_size(data: bytes) -> tuple[int, ...]:
    """From its frame header, if the image also has its end."""
    place = 2
    for _ in range(_MOST_SEGMENTS):
        if len(data) < place + 9 or data[place] != 0xFF:
            break
        marker, length, _, *size = struct.unpack_from(">xBHBHH", data, place)
        if marker in _JPEG_FRAMES and data.find(b"\xff\xd9", place) > 0:
            return tuple(size)
        place += 1 if marker == 0xFF else 2 + length  # the first is padding
    return 0, 0


def _check_svg(data: bytes) -> None:
    """The policy stops script here. Refusing it also protects whoever saves the file to disk."""
    if len(data) > MAX_SVG_BYTES:
        raise HTTPException(413, f"an SVG drawing may have at most {MAX_SVG_BYTES // 10**6} MB")
    parser, depth = expat.ParserCreate(namespace_separator=" "), 0

    def refuse(cause: str) -> None:
        place = f"line {parser.CurrentLineNumber} of this SVG file"
        raise InputError(f"{place} {cause}; export it as plain SVG, or as PNG")

    def enter(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if depth == 0 and name != _SVG:
            raise InputError(
                "this is not a PNG, JPEG or SVG file: it does not open with <svg xmlns=…>"
            )
        if depth == 0 and not ("viewBox" in attributes or {"width", "height"} <= attributes.keys()):
            refuse("gives neither a viewBox nor a width and height")
        if (depth := depth + 1) > MAX_DEPTH:
            refuse(f"nests more than {MAX_DEPTH} elements")
        if _local(name) in _ACTIVE or any(map(_is_script, attributes.items())):
            refuse("holds script or another page")

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    def instruct(target: str, _: str) -> None:
        if target == "xml-stylesheet":
            refuse("refers to another file's style")

    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.ProcessingInstructionHandler = instruct
    parser.EntityDeclHandler = lambda *_: refuse("declares an entity")
    parser.AttlistDeclHandler = lambda *_: refuse("declares attributes")
    try:
        parser.Parse(data, True)
    except InputError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two, of its encoding
        raise InputError(f"this SVG file cannot be read: {error}") from None


def _local(name: str) -> str:
    return name.rpartition(" ")[2].lower()


def _is_script(attribute: tuple[str, str]) -> bool:
    name, value = attribute
    return name.lower().startswith("on") or "javascript:" in re.sub(r"\s", "", value).lower()
