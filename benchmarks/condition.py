"""Measure the condition models on simulated inspections.

uv run python benchmarks/condition.py noise      # the chance of Poor when ratings are off by one
uv run python benchmarks/condition.py msm        # beside R's msm (Debian: r-cran-msm)
uv run python benchmarks/condition.py refresh    # a national inventory, from files to report
uv run python benchmarks/condition.py service    # the same inventory, through `spanwatch serve`
"""

import argparse
import io
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from spanwatch.condition import NO_REPAIRS, fit, parse_scale
from spanwatch.condition.continuous import fit_rates, tally, whole_months
from spanwatch.condition.export import write_csv
from spanwatch.condition.inventory import COMPONENTS, take_inventory
from spanwatch.condition.simulate import simulate_inspections, true_chance_of_poor

PROGRAM = str(Path(sys.executable).with_name("spanwatch"))
TRUE_RATES = (0.0695101, 0.0597748, 0.09922577, 0.42326519)  # the Brazilian study's, worst first

# Only the fit is timed. Both sides start from pairs in memory and end with confidence limits.
MSM = """
library(msm)
d <- read.csv(commandArgs(TRUE)[1])
allowed <- matrix(0, 5, 5); allowed[cbind(1:4, 2:5)] <- 0.1
t <- system.time(m <- msm(state ~ time, pair, d, allowed, gen.inits = TRUE,
                          control = list(fnscale = nrow(d))))
cat(t[["elapsed"]], t[["user.self"]] + t[["sys.self"]], -diag(qmatrix.msm(m, ci = "none"))[1:4])
"""


def beside_msm(folder: Path, pairs: int) -> None:
    if not shutil.which("Rscript"):
        sys.exit("This needs R and its msm package: apt-get install r-cran-msm")
    table = simulate_inspections(pairs // 4, 12, TRUE_RATES, repair_rate=0, alike=True)
    table["rating"] += 1
    steps = take_inventory(table, parse_scale("dnit"), ["rating"]).history().steps().sample(pairs)

    wall, cpu = time.perf_counter(), time.process_time()
    rates = fit_rates(tally(steps, 5)).rates[::-1]
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu

    times = np.column_stack([np.zeros(len(steps)), whole_months(steps.years) / 12])
    states = 5 - np.column_stack([steps.before, steps.after])
    rows = np.column_stack([np.arange(len(steps)).repeat(2), times.ravel(), states.ravel()])
    np.savetxt(folder / "pairs.csv", rows, "%d,%.10f,%d", header="pair,time,state", comments="")
    (folder / "fit.R").write_text(MSM)
    answer = subprocess.check_output(["Rscript", folder / "fit.R", folder / "pairs.csv"])
    msm_wall, msm_cpu, *msm_rates = map(float, answer.split())

    print(f"{len(steps):,} simulated pairs; true rates {np.round(TRUE_RATES[::-1], 5)}")
    print(f"spanwatch {wall:8.3f} s wall {cpu:8.3f} s CPU  rates {rates.round(5)}")
    print(f"msm       {msm_wall:8.3f} s wall {msm_cpu:8.3f} s CPU  rates {np.round(msm_rates, 5)}")
    print(f"{msm_cpu / cpu:.0f} times less CPU time")


def noise(bridges: int) -> None:
    """Forecast less true chance of Poor in ten years with no repairs, averaged over bridges."""
    rows = []
    for repair_rate, slips, seed in product((0, 0.08), (0, 0.2), range(100, 105)):
        true, rated = (
            simulate_inspections(
                bridges, 20, repair_rate=repair_rate, alike=True, seed=seed, slips=s
            )
            for s in (0, slips)
        )
        model = fit(rated)
        chance = model.cumulative(np.array([10]), NO_REPAIRS)[:, 0, model.scale.poor]
        error = pd.Series(chance - true_chance_of_poor(true, 10))
        by_rating = error.groupby(model.bridges["rating"]).mean().loc[4:7].add_prefix("rated ")
        rows.append({"repairs": repair_rate, "slips": slips, "all": error.mean(), **by_rating})
    errors = pd.DataFrame(rows).groupby(["repairs", "slips"])
    worst = errors["all"].agg(lambda each: max(each, key=abs))
    print(errors.mean().assign(**{"all, worst seed": worst}).round(3).to_string())


def write_yearly_files(folder: Path, bridges: int) -> None:
    table = simulate_inspections(bridges, 30, components=COMPONENTS[:3])
    for year, rows in table.groupby(table["date"].dt.year):
        write_csv([rows], folder / f"{year}.csv")
    print(f"{bridges:,} simulated bridges, 3 components, {len(table):,} inspections", flush=True)


def yearly_files(folder: Path, bridges: int) -> list[Path]:
    # In a process of its own, so that its memory does not count towards the command's.
    writer = multiprocessing.Process(target=write_yearly_files, args=(folder, bridges))
    writer.start()
    writer.join()
    return sorted(folder.glob("*.csv"))


def refresh(folder: Path, bridges: int) -> None:
    files = map(str, yearly_files(folder, bridges))
    command = [PROGRAM, "condition", "forecast", *files, "--out", str(folder / "out")]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(PROGRAM, command, os.environ), 0)
    if status:
        sys.exit("The command failed.")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    written = sum(file.stat().st_size for file in (folder / "out").rglob("*"))
    print(f"{wall:.1f} s wall, {cpu:.1f} s CPU, {usage.ru_maxrss * 1024 / 1e9:.2f} GB peak memory")
    print(f"{written / 1e9:.1f} GB written")


def service(folder: Path, bridges: int) -> None:
    """It reads the server's processor time and memory from Linux's /proc."""
    files, log = yearly_files(folder, bridges), folder / "log.txt"
    (folder / "site.toml").write_text('[bridge]\nid = "b1"\n[channels]\njoint.kind = "tilt"')
    command = [PROGRAM, "serve", "--site", "site.toml", "--data", "data", "--port", "0"]
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    try:
        while not (ready := re.search(r"Console: (\S+) ", log.read_text())):
            if server.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.2)
        use_service(httpx.Client(base_url=ready[1], timeout=3600), server.pid, files)
    finally:
        server.terminate()
        peak = os.wait4(server.pid, 0)[2].ru_maxrss * 1024 / 1e9
    stored = sum(file.stat().st_size for file in (folder / "data").rglob("*")) / 1e9
    print(f"{peak:.2f} GB peak memory of any process, {stored:.1f} GB stored")


def use_service(client: httpx.Client, pid: int, files: list[Path]) -> None:
    def cpu() -> np.ndarray:
        """Seconds of the server, and of its children that have ended."""
        ticks = np.array(Path(f"/proc/{pid}/stat").read_text().split()[13:17], float)
        return ticks.reshape(2, 2).sum(1) / os.sysconf("SC_CLK_TCK")

    @contextmanager
    def timed(what: str, times: int = 1, children: bool = True) -> Iterator[None]:
        wall, before = time.perf_counter(), cpu()
        yield
        used = (cpu() - before)[: 1 + children].sum() / times
        wall = (time.perf_counter() - wall) / times
        print(f"{what:45} {wall:8.3f} s wall {used:8.3f} s CPU", flush=True)

    def wait_for_refresh() -> None:
        while (status := client.get("/api/v1/condition").json())["waiting_seconds"]:
            if status["last_refresh"] and status["last_refresh"]["error"]:
                sys.exit(status["last_refresh"]["error"])
            time.sleep(2)

    # As one archive, so that no refresh starts before the last file is in.
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for file in files:
            packed.write(file, file.name)
    with timed("store all the files"):
        client.post("/api/v1/inspections", content=archive.getvalue()).raise_for_status()
    with timed("refresh"):
        wait_for_refresh()
    last_page = client.get("/api/v1/condition/bridges").json()["total"] // 50
    queries = ["", "?q=b00123", f"?page={last_page}", "?show=poor&order=date", "/bridge?id=B000123"]
    for path in [*(f"/condition{query}" for query in queries), "/metrics"]:
        with timed(path, 5, children=False):
            for _ in range(5):
                client.get(path).raise_for_status()
    with timed("one JSON inspection", 100, children=False):
        for number in range(100):
            item = {"bridge": f"B{number:06}", "date": "2025-06-01", "components": {"deck": 5}}
            client.post("/api/v1/inspections", json=item).raise_for_status()
    resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    print(f"{resident / 1e9:.2f} GB held by the server")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["noise", "msm", "refresh", "service"])
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--bridges", type=int, help="620,000 unless given; 2,000 for noise")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.benchmark == "msm":
            beside_msm(Path(folder), args.pairs)
        elif args.benchmark == "noise":
            noise(args.bridges or 2_000)
        else:
            run = {"refresh": refresh, "service": service}[args.benchmark]
            run(Path(folder), args.bridges or 620_000)


if __name__ == "__main__":
    main()
