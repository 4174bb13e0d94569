import io
from contextlib import contextmanager

import pytest
from hypothesis import strategies as st
from nptdms import ChannelObject, TdmsWriter

from spanwatch.formats import File, ReadOptions, read_readings
from spanwatch.site.file import parse_site


def read(*contents, site=None, **options):
    """Read texts or bytes as the files a.csv, b.csv and so on."""
    files = [
        File(f"{letter}.csv", content.encode() if isinstance(content, str) else content)
        for letter, content in zip("abcdef", contents, strict=False)
    ]
    return read_readings(files, site, options=ReadOptions(**options))


@contextmanager
def in_pieces(characters):
    """Treat a small file as a large one: read it in many pieces, and keep them on disk."""
    values = characters // 16
    sizes = {"text.PIECE": characters, "shelf.IN_MEMORY": characters, "shelf._MARK_VALUES": 20}
    sizes |= dict.fromkeys(["parquet.PIECE_CELLS", "tdms.PIECE_CELLS"], values)
    sizes |= {"shelf.WINDOW_VALUES": values, "merge.FRAME_CELLS": values}
    with pytest.MonkeyPatch.context() as patch:
        for name, size in sizes.items():
            patch.setattr(f"spanwatch.formats.{name}", size)
        yield


@st.composite
def damaged(draw, contents):
    """One of these texts or files, with up to three short stretches overwritten."""
    content = draw(st.sampled_from(contents))
    letters = st.text("0159,;.:-\"'\n\t eT\0é[]{}=\\", max_size=3)
    for _ in range(draw(st.integers(1, 3))):
        start, length = draw(st.integers(0, len(content))), draw(st.integers(0, 12))
        insert = draw(
            letters if isinstance(content, str) else st.binary(min_size=length, max_size=length)
        )
        content = content[:start] + insert + content[start + length :]
    return content


def tdms(*channels):
    saved = io.BytesIO()
    with TdmsWriter(saved) as writer:
        writer.write_segment([ChannelObject("pier", *channel) for channel in channels])
    return saved.getvalue()


def times(readings):
    return [time.isoformat(" ").removesuffix("+00:00") for time in readings.frame.index]


def values(readings):
    """Each channel's values, with None for those that are missing."""
    frame = readings.frame
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def table_of(*stamps):
    return "time;x\n" + "".join(f"{stamp};{row}\n" for row, stamp in enumerate(stamps))


def site_with(*channels, bridge=""):
    """A channel is a line of TOML, or just a name."""
    lines = [line if "=" in line else f'"{line}" = {{ kind = "other" }}' for line in channels]
    return parse_site("\n".join(["[bridge]", 'id = "b"', bridge, "[channels]", *lines]))


def series(readings):
    """Each channel's values by their time of day in UTC."""
    columns = readings.frame.items()
    return {name: {f"{t:%H:%M}": v for t, v in cells.dropna().items()} for name, cells in columns}
