"""Tell the routes of the service's own lasting problems. This needs no store."""

import secrets
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from spanwatch.site.wording import counted
from spanwatch_services.notify.destinations import Destination
from spanwatch_services.notify.messages import Message, Tone
from spanwatch_services.notify.sender import LONGEST_PAUSE, backoff
from spanwatch_services.runtime.files import write_durably
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.web.process import vital_kind

FILLING = "free space"  # the one problem that is told although it is not vital
LASTING_SECONDS = 60  # of a problem in all, before anyone is told
SETTLED_SECONDS = 300  # without it, before it counts as over
LISTED = 5


@dataclass
class Outage:
    """The problems of one kind, from when the first appears until all have stayed away."""

    last_seen: float
    seconds: float = 0
    text: str = ""  # empty while they are away


class Told(BaseModel):
    incident: str
    sent: float


class _Record(BaseModel):
    version: Literal[1] = 1
    told: dict[str, dict[str, Told]]  # by destination, then by kind of problem


class Outages:
    def __init__(self, file: Path, url: str, now: float) -> None:
        """The file holds who was told, so that they hear of a recovery after a restart."""
        self._file, self._url, self._observed = file, url, now
        self._lock = threading.Lock()
        self._told: dict[str, dict[str, Told]] = {}
        with suppress(OSError, ValueError):
            self._told = _Record.model_validate_json(file.read_bytes()).told
        self._outages = {kind: Outage(now) for told in self._told.values() for kind in told}
        self._retries: dict[str, tuple[int, float]] = {}  # failures in a row, and the next try
        self._run = secrets.token_hex(4)  # so that no two services share an incident

    def observe(self, problems: dict[str, str], now: float) -> None:
        lines = defaultdict[str, list[str]](list)
        for name, problem in sorted(problems.items()):
            if kind := (FILLING if name == FILLING else vital_kind(name)):
                lines[kind].append(f"{name}: {problem}")
        with self._lock:
            for kind in lines:
                self._outages.setdefault(kind, Outage(now))
            for kind, outage in list(self._outages.items()):
                if outage.text and kind in lines:
                    outage.seconds += now - self._observed
                outage.text = _listing(lines.get(kind, []))
                if outage.text:
                    outage.last_seen = now
                elif now - outage.last_seen >= SETTLED_SECONDS:
                    del self._outages[kind]
            self._observed = now

    def tell(self, destination: Destination, now: float) -> None:
        key = destination.key
        failures, next_try = self._retries.get(key, (0, now))
        for kind, message in self._due(destination, now):
            if now < next_try or not destination.receiver.send(message):
                if now >= next_try:
                    self._retries[key] = failures + 1, now + backoff(failures + 1, LONGEST_PAUSE)
                raise Unavailable("cannot deliver word of the service's own problems")
            self._record(key, kind, message, now)
        self._retries.pop(key, None)

    def _due(self, destination: Destination, now: float) -> list[tuple[str, Message]]:
        repeat = destination.route.repeat.total_seconds()
        with self._lock:
            told = self._told.get(destination.key, {})
            due = [
                (kind, self._alarm(kind, outage, told.get(kind)))
                for kind, outage in self._outages.items()
                if outage.text
                and outage.seconds >= LASTING_SECONDS
                and (kind not in told or now - told[kind].sent >= repeat)
            ]
            over = [kind for kind in told if kind not in self._outages]
            return due + [(kind, self._recovery(kind, told[kind])) for kind in over]

    def _alarm(self, kind: str, outage: Outage, told: Told | None) -> Message:
        tone: Tone = "warning" if kind == FILLING else "critical"
        risk = "Make room before it is full." if kind == FILLING else "Alerts may be missed."
        title = f"{tone.upper()} problem in spanwatch itself: {kind}"
        incident = told.incident if told else f"{self._run}-{kind.replace(' ', '-')}"
        return Message(title, f"{outage.text}\n{risk}", tone, self._url, opens=incident)

    def _recovery(self, kind: str, told: Told) -> Message:
        text = f"The problem has stayed away for {SETTLED_SECONDS // 60} minutes."
        title = f"Recovered: problem in spanwatch itself: {kind}"
        return Message(title, text, "cleared", self._url, resolves=told.incident)

    def _record(self, key: str, kind: str, message: Message, now: float) -> None:
        with self._lock:
            told = self._told.setdefault(key, {})
            if message.opens:
                told[kind] = Told(incident=message.opens, sent=now)
            else:
                del told[kind]
            with suppress(OSError):  # on a full disk, memory will do until a restart
                write_durably(self._file, _Record(told=self._told).model_dump_json().encode())


def _listing(lines: list[str]) -> str:
    more = [f"And {counted(len(lines) - LISTED, 'other')}."] if len(lines) > LISTED else []
    return "\n".join([*lines[:LISTED], *more])
