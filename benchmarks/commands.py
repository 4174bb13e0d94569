"""Time each command that takes records or panels, as a user runs it, on one core.

    python benchmarks/commands.py PUBLIC_DATA [--only WORD ...] [--cold]

PUBLIC_DATA holds the folders records, formats, vibration and inspections. `--cold` also times each
command with no kernel compiled yet. The demo is always cold, and has every core.
"""

import argparse
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from spanwatch.simulate import simulate

SPANWATCH = Path(sys.executable).with_name("spanwatch")
Arguments = list[str | Path]


def drafted(readings: Path, scratch: Path) -> Arguments:
    site = scratch / f"{readings.stem}.toml"
    made = subprocess.run([SPANWATCH, "init", readings], check=True, capture_output=True)
    site.write_bytes(made.stdout)
    return [readings, "--site", site]


def records(data: Path, scratch: Path) -> dict[str, Arguments]:
    small = scratch / "small.csv"
    year = simulate(responses=2, thermometers=1, interval="1h").readings
    year.drop(columns="traffic").round(4).to_csv(small)
    found = {
        "three channels": drafted(small, scratch),
        "nansha-platform": drafted(data / "formats/loggers/nansha-platform.csv", scratch),
    }
    for folder in (data / "records" / name for name in ("z24", "colle-isarco")):
        found[folder.name] = [folder / "readings.csv", "--site", folder / "site.toml"]
    return found


def commands(data: Path, scratch: Path) -> Iterator[tuple[str, Arguments]]:
    out: Arguments = ["--out", scratch / "out"]
    for name, record in records(data, scratch).items():
        yield f"init, {name}", ["init", record[0]]
        yield f"convert, {name}", ["convert", *record]
        for command in ("replay", "explore", "fill", "compare", "tune", "sensitivity"):
            yield f"{command}, {name}", [command, *record, *out]
        yield f"forecast, {name}", ["forecast", *record, "--temperature", "30", *out]
    yield "modes, z24", ["modes", data / "vibration/z24-reference.parquet", *out]

    panels, forecast = data / "inspections", ["condition", "forecast", *out]
    decks = [*forecast, panels / "massachusetts.csv", "--rating", "deck"]
    yield "condition forecast, massachusetts", decks
    yield "condition forecast --budget, massachusetts", [*decks, "--cost", "2e6", "--budget", "1e8"]
    index = ["--rating", "bci", "--scale", "index:60,70,80,90"]
    yield "condition forecast, ontario", [*forecast, panels / "ontario.csv", *index]

    findings, model = panels / "nagano-findings.csv", ["--model", scratch / "model.zip"]
    yield "rating train, nagano", ["rating", "train", findings, *model]
    yield "rating predict, nagano", ["rating", "predict", findings, *model]
    yield "rating evaluate --no-study, nagano", ["rating", "evaluate", findings, "--no-study", *out]
    yield "rating evaluate, nagano", ["rating", "evaluate", findings, *out]


def cpu_seconds(arguments: Arguments, kernels: Path) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": str(kernels), "OMP_NUM_THREADS": "1"}
    environment["OPENBLAS_NUM_THREADS"] = "1"
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([SPANWATCH, *arguments], env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_command(arguments: Arguments, kernels: Path, cold: bool) -> str:
    compiled = set(kernels.rglob("*.nbc"))
    seconds = cpu_seconds(arguments, kernels)
    if set(kernels.rglob("*.nbc")) != compiled:
        seconds = cpu_seconds(arguments, kernels)
    if not cold:
        return f"{seconds:.1f} s of CPU"
    with tempfile.TemporaryDirectory() as empty:
        return f"{seconds:.1f} s of CPU; {cpu_seconds(arguments, Path(empty)):.1f} s cold"


def time_demo(scratch: Path) -> str:
    """By the clock, with no kernel compiled yet."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    bridge = f"http://127.0.0.1:{port}/api/v1/bridges/viaduct"
    stages = {
        "answers": ("progress", lambda reply: True),
        "shows history": ("results?channel=joint_1&format=csv", lambda r: r.text.count("\n") > 144),
        "has judged the first bridge": ("progress", lambda reply: not reply.json()["backlog"]),
    }
    command = [SPANWATCH, "serve", "--demo", "--port", str(port)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "demo")}
    began, reached = time.perf_counter(), []
    with (
        httpx.Client(trust_env=False, timeout=60) as client,
        subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server,
    ):
        try:
            for stage, (path, is_reached) in stages.items():
                while not ((reply := _get(client, f"{bridge}/{path}")) and is_reached(reply)):
                    if server.poll() is not None:
                        raise RuntimeError("the demo has stopped")
                    time.sleep(0.2)
                reached.append(f"{stage} after {time.perf_counter() - began:.1f} s")
        finally:
            server.terminate()
    return ", ".join(reached)


def _get(client: httpx.Client, url: str) -> httpx.Response | None:
    try:
        return client.get(url).raise_for_status()
    except httpx.HTTPError:
        return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="PUBLIC_DATA")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the lines' names")
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if any(word in "serve --demo" for word in options.only):
            print(f"serve --demo: {time_demo(scratch)}", flush=True)
        for name, arguments in commands(options.data, scratch):
            if any(word in name for word in options.only):
                timed = time_command(arguments, scratch / "kernels", options.cold)
                print(f"{name}: {timed}", flush=True)
