"""Time the condition models on simulated inspections.

uv run python benchmarks/condition.py msm        # beside R's msm (Debian: r-cran-msm)
uv run python benchmarks/condition.py refresh    # a national inventory, from files to report
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from spanwatch.condition import parse_scale
from spanwatch.condition.continuous import fit_rates, tally, whole_months
from spanwatch.condition.export import write_csv
from spanwatch.condition.inventory import COMPONENTS, take_inventory
from spanwatch.condition.simulate import simulate_inspections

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


def write_yearly_files(folder: Path, bridges: int) -> None:
    table = simulate_inspections(bridges, 30, components=COMPONENTS[:3])
    for year, rows in table.groupby(table["date"].dt.year):
        write_csv([rows], folder / f"{year}.csv")
    print(f"{bridges:,} simulated bridges, 3 components, {len(table):,} inspections", flush=True)


def refresh(folder: Path, bridges: int) -> None:
    # In a process of its own, so that its memory does not count towards the command's.
    writer = multiprocessing.Process(target=write_yearly_files, args=(folder, bridges))
    writer.start()
    writer.join()
    program = str(Path(sys.executable).with_name("spanwatch"))
    files = sorted(map(str, folder.glob("*.csv")))
    command = [program, "condition", "forecast", *files, "--out", str(folder / "out")]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(program, command, os.environ), 0)
    if status:
        sys.exit("The command failed.")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    written = sum(file.stat().st_size for file in (folder / "out").rglob("*"))
    print(f"{wall:.0f} s wall, {cpu:.0f} s CPU, {usage.ru_maxrss * 1024 / 1e9:.2f} GB peak memory")
    print(f"{written / 1e9:.1f} GB written")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["msm", "refresh"])
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--bridges", type=int, default=620_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.benchmark == "msm":
            beside_msm(Path(folder), args.pairs)
        else:
            refresh(Path(folder), args.bridges)


if __name__ == "__main__":
    main()
