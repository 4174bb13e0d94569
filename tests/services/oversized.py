"""Input past each stated limit, and a process with capped memory in which to offer it."""

import gzip
import resource
import zipfile
import zlib
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pypdf

from services.harness import SITE, Rig
from spanwatch import InputError, Monitor, analyses, condition, load_site, rating
from spanwatch.formats import read_readings
from spanwatch.rating.reading import read_reports
from spanwatch.site.file import parse_site
from spanwatch_services.gateway.mqtt import Subscriber
from spanwatch_services.gateway.published import parse_published
from spanwatch_services.runtime.config import Broker
from spanwatch_services.runtime.messages import decode

MB, GB = 10**6, 10**9
ROOM = 1500 * MB  # of address space, beyond what the imports take; a file in memory may be 1 GB
READINGS, INSPECTIONS = "/api/v1/bridges/b/readings", "/api/v1/inspections"
POINTS = "/api/v2/write?bucket=b"
ROWS = "time,joint\n2024-01-01 00:00,1\n2024-01-01 00:10,2\n"


def refusal(name, folder):
    """What the product says to a case. Anything but a refusal is raised. For a child process."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + ROOM, used + ROOM))
    try:
        CASES[name][1](folder / "input")
    except InputError as error:
        return str(error)
    raise AssertionError("it was accepted")


def file(path, content, suffix=".csv", size=None):
    """With a size, it is padded with zeros that take no disk."""
    with path.with_suffix(suffix).open("wb") as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
        stream.truncate(size)
    return path.with_suffix(suffix)


def bomb(start, filler, size):
    return gzip.compress(start) + gzip.compress(filler * (MB // len(filler))) * (size // MB)


def claiming(path, suffix, size):
    """An archive whose directory gives this size. No reader unpacks more than that says."""
    with zipfile.ZipFile(path.with_suffix(suffix), "w") as archive:
        archive.writestr("word/document.xml", ROWS)
        archive.filelist[0].file_size = size
    return path.with_suffix(suffix)


def workbook(path, headings):
    book = openpyxl.Workbook()
    book.active.append(headings)
    for row in range(2, 700):
        book.active.cell(row, 16_384, 1)
    book.save(path.with_suffix(".xlsx"))
    return path.with_suffix(".xlsx")


def pdf(path, pages):
    writer = pypdf.PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(100, 100)
    writer.write(path.with_suffix(".pdf"))
    return path.with_suffix(".pdf")


def report(path):
    """A report that cannot be read is left out with its cause, and the others go on."""
    raise InputError(read_reports(path).table["problem"].iloc[0])


def channels(count):
    return SITE + "".join(f'c{n} = {{ kind = "strain", unit = "1" }}\n' for n in range(count))


def formula(text):
    return SITE + f'sum = {{ kind = "displacement", unit = "mm", formula = "{text}" }}'


def at(*times):
    return pd.DataFrame({"joint": 1.0, "deck": 2.0}, pd.DatetimeIndex(times, tz="UTC"))


def long_table(rows, names):
    times = pd.date_range("2024-01-01", periods=rows, freq="min")
    lines = (f"{time},c{number % names},1\n" for number, time in enumerate(times))
    return "time,channel,value\n" + "".join(lines)


def far_apart(years):
    return pd.concat([at(*pd.date_range(f"{2000 + n}", periods=20, freq="D")) for n in years])


def post(path, route, site=SITE, **request):
    response = Rig(path, [site]).http.post(route, **request)
    if 400 <= response.status_code < 500:
        raise InputError(f"{response.status_code} {response.text}")


def packed(path, start, filler, size, route=READINGS):
    post(path, route, content=bomb(start, filler, size), headers=GZIP)


def numbered(text, count):
    return "".join(text.replace("#", str(number)) for number in range(count))


def wide_table(columns):
    return f"time,joint{numbered(',c#', columns)}\n2024-01-01,1{',1' * columns}\n".encode()


def published(text):
    parse_published(text.encode(), parse_site(SITE))


def line_protocol(path):
    points = "".join(f"m c{n % 1000}=1 {1_700_000_000 + n}\n" for n in range(20_001))
    post(path, "/api/v2/write?bucket=b&precision=s", channels(1000), content=points)


def mqtt(path, payload):
    rig = Rig(path)
    broker = Broker(host="127.0.0.1", topics=[{"topic": "t", "bridge": "b"}])  # never connected to
    Subscriber(broker, rig.gateway, "test").take("t", payload, retained=False)
    rig.drain()
    raise InputError(rig.rejects()[0].reason)


def log_message(_):
    packer = zlib.compressobj()
    start = packer.compress(b'{"kind": "tick", "now": "2024-01-01T00:00:00Z"')
    start += packer.flush(zlib.Z_FULL_FLUSH)
    spaces = packer.compress(b" " * MB) + packer.flush(zlib.Z_FULL_FLUSH)
    decode(start + spaces * 5000)


def inspection(**more):
    return {"bridge": "A", "date": "2024-01-01", "rating": 5} | more


def wide_inspections(count):
    headings = ",".join(f"c{number}" for number in range(count))
    return f"bridge,date,rating,{headings}\nA,2024-01-01,5{',1' * count}\n"


def many_inspections(rows):
    return pd.DataFrame(dict.fromkeys(["bridge", "date", "rating"], np.zeros(rows, np.int8)))


GZIP = {"Content-Encoding": "gzip"}
NOTE = {"action": "undo", "command": "c", "by": "A", "note": "x" * 2001}
# Each has words that its refusal must hold, and a function of a path that is free to use.
CASES = {
    "site file": ("5,000,000", lambda p: load_site(file(p, SITE, size=10 * GB))),
    "site's channels": ("5000|5,000", lambda p: parse_site(channels(4999))),
    "site's nesting": ("site file", lambda p: parse_site("a = " + "[" * MB)),
    "formula's length": ("2000", lambda p: parse_site(formula("joint+" * 400 + "1"))),
    "formula's depth": ("200 operations", lambda p: parse_site(formula("-" * 201 + "joint"))),
    "file": ("200,000,000,000", lambda p: read_readings(file(p, ROWS, size=201 * GB))),
    "archive": ("200,000,000,000", lambda p: read_readings(claiming(p, ".zip", 201 * GB))),
    "packed Parquet": (
        "1,000,000,000",
        lambda p: read_readings(file(p, bomb(b"PAR1", b"\0", 9 * GB))),
    ),
    "JSON list": ("200,000,000", lambda p: read_readings(file(p, bomb(b"[", b"{},\n", 9 * GB)))),
    "line": ("1,000,000", lambda p: read_readings(file(p, bomb(ROWS.encode(), b"1", 9 * GB)))),
    "columns": (
        "5,010",
        lambda p: read_readings(
            file(p, "time" + "".join(f",c{n}" for n in range(5010)) + "\n2024-01-01" + ",1" * 5010)
        ),
    ),
    "lines above the data": (
        "200|199",
        lambda p: read_readings(file(p, bomb(b"", b"title\n", 9 * GB))),
    ),
    "sheet's cells": ("10,000,000", lambda p: read_readings(workbook(p, ["time", "joint"]))),
    "values in memory": ("250,000,000", lambda p: read_readings(file(p, long_table(50_001, 5000)))),
    "gap": ("1,000,000", lambda p: Monitor(parse_site(SITE)).process(far_apart([0, 25]))),
    "channels to explore": (
        "1,000",
        lambda p: analyses.explore(parse_site(channels(999)), at("2024")),
    ),
    "steps to analyse": (
        "5,000,000",
        lambda p: analyses.fill(parse_site(SITE), far_apart(range(100))),
    ),
    "file of inspections": (
        "1,000,000,000",
        lambda p: condition.read_inspections(file(p, "bridge,date,rating\n", size=2 * GB)),
    ),
    "inspections": ("30,000,000", lambda p: condition.fit(many_inspections(30_000_001))),
    "states": ("12 states", lambda p: condition.parse_scale("grades:" + ",".join("ABCDEFGHIJKLM"))),
    "years of a plan": ("100", lambda p: condition.Policy(years=101)),
    "condition model": ("4,000,000,000", lambda p: condition.load(claiming(p, ".zip", 5 * GB))),
    "grades": ("12", lambda p: rating.fit(["crack"] * 130, list(range(13)) * 10)),
    "training texts": (
        "100,000",
        lambda p: rating.fit(["crack", "sound"] * 50_001, [1, 2] * 50_001),
    ),
    "training characters": (
        "30,000,000",
        lambda p: rating.fit(["crack " * 160_000] * 32, [1, 2] * 16),
    ),
    "text": ("1,000,000", lambda p: rating.fit(["x" * (MB + 1), "sound"], [1, 2])),
    "stop words": (
        "5,000",
        lambda p: rating.fit(["a", "b"] * 9, [1, 2] * 9, stop_words=map(str, range(5001))),
    ),
    "table of texts": (
        "1,000,000",
        lambda p: read_reports(file(p, "text,grade\n" + "crack,1\n" * (MB + 1))),
    ),
    "sheet of texts": ("10,000,000", lambda p: read_reports(workbook(p, ["text", "grade"]))),
    "PDF": ("1,000 pages", lambda p: report(pdf(p, 1001))),
    "Word file": ("500,000,000", lambda p: report(claiming(p, ".docx", GB))),
    "rating model": ("200,000,000", lambda p: rating.load(claiming(p, ".zip", GB))),
    "readings": ("413", lambda p: post(p, READINGS, content=b" " * (32 * MB + 1))),
    "readings in chunks": ("413", lambda p: post(p, READINGS, content=iter([b" " * MB] * 33))),
    "packed readings": (
        "413",
        lambda p: post(p, READINGS, content=bomb(b"", b" ", 9 * GB), headers=GZIP),
    ),
    "readings' nesting": ("422", lambda p: post(p, READINGS, content=b"[" * 30 * MB)),
    "bad rows": (
        "422.*line 4",
        lambda p: post(p, READINGS, content=ROWS + "2024-13-45 00:00,1\n" * 102),
    ),
    "nested readings": ("500,000", lambda p: packed(p, b"", b'{"a":[]}', 5 * MB)),
    "empty objects": ("1,500,000", lambda p: packed(p, b"[", b"{}, ", 30 * MB)),
    "empty objects on lines": ("2,000,000", lambda p: packed(p, b"", b"{}\n", 30 * MB)),
    "values in JSON": ("5,000,000", lambda p: packed(p, b"[", b'"a",', 30 * MB)),
    "empty rows": ("2,000,000", lambda p: packed(p, ROWS.encode(), b"\r", 30 * MB)),
    "empty rows of a wide table": ("20,000,000", lambda p: packed(p, wide_table(200), b"\n", MB)),
    "request's columns": ("1,000,000", lambda p: packed(p, b"time", b",a", 30 * MB)),
    "request's cells": (
        "20,000,000",
        lambda p: post(p, READINGS, channels(1000), content=long_table(20_001, 1000)),
    ),
    "points": ("2,000,000", lambda p: packed(p, b"", b"m a=1\n", 30 * MB, POINTS)),
    "point's length": ("1,000,000", lambda p: packed(p, b"m a=1", b",a=1", 30 * MB, POINTS)),
    "point's tags": (
        "100 tags",
        lambda p: post(p, POINTS, content=f"m{numbered(',t#=a', 101)} joint=1"),
    ),
    "series": ("200,000", lambda p: post(p, POINTS, content=numbered("m,t=# a=1\n", 200_001))),
    "MQTT's empty objects": ("1,500,000", lambda p: mqtt(p, b"[" + b"{}," * 2 * MB + b"{}]")),
    "Kafka's times": ("1000000", lambda p: published('{"time": [' + "0," * 4 * MB + "0]}")),
    "Kafka's keys": ("20,000", lambda p: published("{" + numbered('"#":1,', 800_000) + '"a":1}')),
    "line protocol's cells": ("20,000,000", line_protocol),
    "MQTT message": ("8,000,000", lambda p: mqtt(p, b" " * (8 * MB + 1))),
    "message in the log": ("damaged", log_message),
    "other request": ("413", lambda p: post(p, "/login", content=b"x" * 256_001)),
    "note": ("2,000", lambda p: post(p, "/api/v1/bridges/b/commands", json=NOTE)),
    "request of inspections": (
        "413",
        lambda p: post(p, INSPECTIONS, content=b"x", headers={"Content-Length": str(GB + 1)}),
    ),
    "JSON of inspections": (
        "64,000,000",
        lambda p: post(p, INSPECTIONS, content=b"[" + b'{"rating": 5},\n' * 5 * MB),
    ),
    "inspection's text": (
        "100000|100,000",
        lambda p: post(p, INSPECTIONS, json=inspection(text="x" * 100_001)),
    ),
    "inspections' columns": ("500", lambda p: post(p, INSPECTIONS, content=wide_inspections(501))),
    "uploaded files": (
        "100",
        lambda p: post(p, "/condition/uploads", files=[("files", ("a.csv", "x"))] * 101),
    ),
}
