"""People's logins and programs' tokens. Only hashes are stored."""

import hashlib
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from filelock import FileLock
from pydantic import BaseModel, ValidationError, model_validator

from spanwatch.common.errors import InputError
from spanwatch_services.runtime.files import write_durably

Role = Literal["send", "read", "operate", "engineer"]
Title = Literal["viewer", "operator", "engineer"]  # a role, as it is called for a person
ROLE_OF: dict[Title, Role] = {"viewer": "read", "operator": "operate", "engineer": "engineer"}
MIN_PASSWORD = 10
SESSION_SECONDS = 12 * 3600
MAX_FAILURES = 10  # of logins from one address, a minute


class Token(BaseModel):
    digest: str
    role: Role
    bridges: tuple[str, ...] = ()  # to which it may send; empty for all


class Login(BaseModel):
    digest: str  # Argon2
    title: Title


class Credentials(BaseModel):
    version: Literal[2] = 2
    operators: dict[str, Login] = {}
    tokens: dict[str, Token] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        """It had only a hash for each person, and all of them were operators."""
        if not isinstance(stored, dict) or stored.get("version") != 1:
            return stored
        if not isinstance(hashes := stored.get("operators", {}), dict):
            return stored
        logins = {name: {"digest": each, "title": "operator"} for name, each in hashes.items()}
        return stored | {"version": 2, "operators": logins}


class Access:
    """Changes to the file take effect at once, also in a running service."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cached: tuple[bytes, Credentials] = b"", Credentials()
        self._sessions: dict[str, tuple[str, str, float]] = {}  # name, password hash and end
        self._failures: deque[tuple[float, str]] = deque(maxlen=1000)
        self._hashing = threading.Lock()  # each takes 64 MB

    @property
    def credentials(self) -> Credentials:
        if not self.path.exists():
            return Credentials()
        if (data := self.path.read_bytes()) != self._cached[0] or not data:
            try:
                self._cached = data, Credentials.model_validate_json(data)
            except ValidationError:
                cause = "is damaged, or was written by a later release; restore or delete it"
                raise InputError(f"{self.path.name} {cause}") from None
        return self._cached[1]

    def set_operator(self, name: str, password: str, title: Title | None = None) -> None:
        """Without a title, a new person is an operator and a known one stays what they are."""
        if len(password) < MIN_PASSWORD:
            raise InputError(f"a password needs at least {MIN_PASSWORD} characters")
        with self._editing(name) as credentials:
            if name in credentials.tokens:
                raise InputError(f'"{name}" is the name of a token')
            known = credentials.operators.get(name)
            title = title or (known.title if known else "operator")
            credentials.operators[name] = Login(digest=PasswordHasher().hash(password), title=title)

    def set_title(self, name: str, title: Title) -> None:
        with self._editing(name) as credentials:
            if name not in credentials.operators:
                raise InputError(f'no person has the login "{name}"')
            credentials.operators[name].title = title

    def add_token(self, name: str, role: Role, bridges: tuple[str, ...] = ()) -> str:
        if bridges and role != "send":
            raise InputError("only a token for sending can be limited to bridges")
        secret = "sw_" + secrets.token_urlsafe(32)
        with self._editing(name) as credentials:
            if name in credentials.tokens or name in credentials.operators:
                raise InputError(f'the name "{name}" is taken; remove it first')
            credentials.tokens[name] = Token(digest=_digest(secret), role=role, bridges=bridges)
        return secret

    def remove(self, name: str) -> None:
        with self._editing(name) as credentials:
            if not (credentials.operators.pop(name, None) or credentials.tokens.pop(name, None)):
                raise InputError(f'there is no operator or token "{name}"')

    def token(self, secret: str) -> tuple[str, Token] | None:
        digest, tokens = _digest(secret), self.credentials.tokens.items()
        return next(
            (each for each in tokens if secrets.compare_digest(each[1].digest, digest)), None
        )

    def is_locked_out(self, address: str) -> bool:
        since = time.monotonic() - 60
        return sum(at > since and by == address for at, by in list(self._failures)) >= MAX_FAILURES

    def log_in(self, name: str, password: str, address: str) -> str | None:
        """The secret of a new session, if the password is right."""
        login, now = self.credentials.operators.get(name), time.monotonic()
        stored = login.digest if login else None
        with self._hashing:
            if self.is_locked_out(address) or not _matches(stored, password) or not stored:
                self._failures.append((now, address))
                return None
            secret = secrets.token_urlsafe(32)
            current = {key: each for key, each in self._sessions.copy().items() if each[2] > now}
            self._sessions = current | {_digest(secret): (name, stored, now + SESSION_SECONDS)}
        return secret

    def log_out(self, secret: str) -> None:
        self._sessions.pop(_digest(secret), None)

    def operator(self, secret: str) -> tuple[str, Role] | None:
        """Whose session this is, and their present role. A new password or a removal ends it."""
        name, stored, end = self._sessions.get(_digest(secret), ("", "", 0))
        login = self.credentials.operators.get(name)
        if login and login.digest == stored and time.monotonic() < end:
            return name, ROLE_OF[login.title]
        return None

    @contextmanager
    def _editing(self, name: str) -> Iterator[Credentials]:
        if not (0 < len(name) <= 80 and name.isprintable() and name == name.strip()):
            raise InputError("a name must be 1 to 80 printable characters")
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            credentials = self.credentials.model_copy(deep=True)
            yield credentials
            write_durably(self.path, credentials.model_dump_json(indent=2).encode())


def _matches(stored: str | None, password: str) -> bool:
    if stored is None:
        PasswordHasher().hash(password)  # as slow as for a name that exists
        return False
    try:
        return PasswordHasher().verify(stored, password)
    except VerificationError:
        return False


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
