"""Heavy work in a process of its own, which yields the processor and gives its memory back."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal

from pydantic import BaseModel

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch_services.condition import budget_work, intake, refresh, texts
from spanwatch_services.condition.ledger import Ledger
from spanwatch_services.condition.receipts import Terms, naming_settings
from spanwatch_services.runtime.condition_settings import ConditionSettings
from spanwatch_services.runtime.log import Unavailable

MAX_SECONDS = 2 * 3600
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Task(BaseModel):
    action: Literal["take", "refresh", "texts", "budget"]
    folder: Path
    settings: ConditionSettings
    number: int = 0  # of the refresh
    source: str = ""  # and `by`, of the file to take
    by: str = ""
    terms: Terms | None = None


def run(task: Task, stopping: threading.Event, data: bytes = b"") -> Any:
    """The task's result, from JSON. Raises what it raised, or Unavailable if it died."""
    command = [sys.executable, "-P", "-m", __name__, str(os.getpid())]
    try:
        with TemporaryFile(dir=task.folder) as request:
            request.writelines([task.model_dump_json().encode(), b"\n", data])
            request.seek(0)
            # In a group of its own, or Ctrl-C would count as a failed fit.
            child = subprocess.Popen(
                command,
                stdin=request,
                stdout=subprocess.PIPE,
                env=os.environ | _ONE_THREAD,
                process_group=0,
            )
    except OSError as error:
        raise Unavailable(f"cannot start a process: {error.strerror}") from None
    answer = json.loads(_wait(child, stopping))
    if "refused" in answer:
        raise InputError(answer["refused"])
    if "unavailable" in answer:
        raise Unavailable(answer["unavailable"])
    return answer["result"]


def _wait(child: "subprocess.Popen[bytes]", stopping: threading.Event) -> bytes:
    deadline = time.monotonic() + MAX_SECONDS
    with child:
        while not stopping.is_set() and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                output = child.communicate(timeout=0.2)[0]
                if child.returncode < 0:
                    raise Unavailable("its process was killed, perhaps for want of memory")
                if child.returncode:
                    raise Unavailable("its process failed; see the service's log")
                return output
        child.kill()
    raise Unavailable("the service is stopping" if stopping.is_set() else "it took too long")


def work(task: Task, data: bytes) -> BaseModel:
    ledger = Ledger(task.folder)
    with closing(ledger.database):
        match task.action:
            case "take":
                file = File(task.source, data)
                return intake.take(ledger, task.settings, file, task.by, task.terms)
            case "refresh":
                return refresh.refresh(ledger, task.settings, task.number)
            case "texts":
                return texts.suggest_grades(ledger, task.settings)
            case "budget":
                return budget_work.make_programme(ledger, task.settings, data)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _give_way() -> None:
    """The detectors come first, for the processor and when memory runs out."""
    with suppress(OSError, AttributeError):
        os.nice(10)
        Path("/proc/self/oom_score_adj").write_text("1000")


def main() -> None:
    threading.Thread(target=_end_with, args=[int(sys.argv[1])], daemon=True).start()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # as systemd sends it to every process
    _give_way()
    answer, sys.stdout = sys.stdout, sys.stderr  # whatever a library prints is not the answer
    task = Task.model_validate_json(sys.stdin.buffer.readline())
    try:
        result = work(task, sys.stdin.buffer.read())
        json.dump({"result": result.model_dump(mode="json")}, answer)
    except InputError as error:
        json.dump({"refused": naming_settings(str(error))}, answer)
    except (Unavailable, OSError, sqlite3.OperationalError, MemoryError) as error:
        json.dump({"unavailable": str(error) or "out of memory"}, answer)
    answer.flush()


if __name__ == "__main__":
    main()
