"""How much one message may hold. It is counted before parsing, which takes far more memory."""

from spanwatch.common.errors import InputError
from spanwatch.formats import File

MAX_BODY = 32_000_000  # bytes, both as sent and unpacked
MAX_LINES = 2_000_000
MAX_CELLS = 20_000_000  # rows × channels
MAX_JSON_CONTAINERS = 1_500_000  # objects and lists
MAX_JSON_VALUES = 5_000_000


class TooLarge(InputError):
    """Nothing of the message is read."""


def check_count(name: str, count: int, most: int, what: str) -> None:
    if count > most:
        raise TooLarge(f"{name}: a message may hold at most {most:,} {what}; send less at once")


def check_lines(file: File) -> None:
    data = file.data
    ends = data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)
    check_count(file.name, ends, MAX_LINES, "lines")


def check_json(file: File) -> None:
    containers = file.data.count(b"{") + file.data.count(b"[")
    check_count(file.name, containers, MAX_JSON_CONTAINERS, "objects and lists")
    check_count(file.name, file.data.count(b","), MAX_JSON_VALUES, "values")
