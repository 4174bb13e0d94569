"""The text of one report: plain text, Word or PDF."""

import io
import logging
import re
import unicodedata
import zipfile
from itertools import pairwise
from pathlib import Path
from typing import Any

from spanwatch.common.errors import InputError
from spanwatch.common.extras import extra
from spanwatch.formats import File
from spanwatch.rating.text import UNSPACED

SUFFIXES = (".txt", ".md", ".docx", ".doc", ".pdf")
MAX_PAGES = 1_000
MAX_WORD_BYTES = 500_000_000  # unpacked, pictures included
STAMP = 40  # a page with a picture and fewer characters than this is a scan
FULL_LINE = 50  # columns; a shorter line was ended on purpose

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


class UnreadableError(InputError):
    """One report cannot be read, though the others may be. The message is the cause alone."""


def read_document(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text, and a remark if some of it could not be read."""
    file, suffix = File.from_path(path), path.suffix.lower()
    if suffix == ".pdf":
        return _pdf(file.data)
    if suffix == ".docx":
        return _word(file.data), ""
    if suffix == ".doc":
        raise UnreadableError("it has Word's old format; save it as .docx")
    return unwrap(file.text(encoding)), ""


def unwrap(text: str) -> str:
    """Join the lines that the page's width broke, so that a denial keeps what it denies."""
    lines = [line.strip() for line in text.splitlines()]
    widths = [sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line) for line in lines]
    full = max(FULL_LINE, 0.75 * max(widths, default=0))
    pieces = []
    for (line, following), width in zip(pairwise([*lines, ""]), widths, strict=True):
        if width >= full and following[:1].isalpha() and line[-1] not in ".。!?;":
            pieces.append(line if re.match(f"[{UNSPACED}]", following) else line + " ")
        else:
            pieces.append(line + "\n")
    return "".join(pieces)


def _pdf(data: bytes) -> tuple[str, str]:
    with extra("text"):
        from pypdf import PdfReader
        from pypdf.errors import DependencyError, FileNotDecryptedError

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # it logs every flaw that it repairs
    try:
        pages = PdfReader(io.BytesIO(data)).pages
        if len(pages) > MAX_PAGES:
            raise ValueError(f"it has more than {MAX_PAGES:,} pages")
        texts = [page.extract_text().strip() for page in pages]
        scans = sum(
            len(text) < STAMP and len(page.images) > 0
            for text, page in zip(texts, pages, strict=True)
        )
    except (FileNotDecryptedError, DependencyError):
        raise UnreadableError("it is an encrypted PDF; save a copy without protection") from None
    except Exception as error:  # pypdf passes on whatever a damaged file makes it meet
        raise UnreadableError(f"cannot read it as a PDF: {error}") from None
    if 2 * scans > len(texts):
        raise UnreadableError(
            "it is a scanned PDF, with pictures of pages and no text; run text recognition (OCR)"
        )
    remark = f"{scans} of its {len(texts)} pages are pictures, which were not read" if scans else ""
    return "".join(map(unwrap, texts)), remark


def _word(data: bytes) -> str:
    with extra("text"):
        from docx import Document

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORD_BYTES:
                raise ValueError(f"it holds more than {MAX_WORD_BYTES:,} bytes")
        body = Document(io.BytesIO(data)).element.body
    except Exception as error:  # from the ZIP, XML or Word layer
        raise UnreadableError(f"cannot read it as a Word file: {error}") from None
    # Walking the XML also finds form fields, text boxes and tracked insertions.
    tags = (_WORD + tag for tag in ("t", "p", "br", "tab"))
    return "".join(map(_word_piece, body.iter(*tags))).strip()


def _word_piece(element: Any) -> str:
    tag = element.tag.removeprefix(_WORD)
    if tag == "p":  # a table's row becomes one line, as in "Cracks: none"
        cell, before = element.getparent(), element.getprevious()
        opens_cell = cell.tag == _WORD + "tc" and (before is None or before.tag != element.tag)
        follows_cell = opens_cell and getattr(cell.getprevious(), "tag", "") == cell.tag
        return ": " if follows_cell else "\n"
    return {"t": element.text or "", "br": "\n", "tab": " "}[tag]
