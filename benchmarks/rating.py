"""Measure the rating of texts beside a linear SVM on TF-IDF, the quickest good peer.

uv run python benchmarks/rating.py FILE    # a CSV file with the columns text, grade and office
uv run python benchmarks/rating.py         # simulated texts: many short ones, and long reports
uv run python benchmarks/rating.py FILE --weakened    # accuracy on short texts with noisy grades
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import cohen_kappa_score, recall_score
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from spanwatch.rating import fit
from spanwatch.rating.simulate import simulate_reports, weaken

NEEDS_REPAIR = 3  # this grade and worse
# Characters kept, the share of grades off by one, and the share of bad bridges kept.
WEAKENINGS = [(8, 0.2, 1), (16, 0.3, 1), (30, 0.2, 1), (16, 0.1, 0.25)]


def linear_svm() -> Pipeline:
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, min_df=2)
    return make_pipeline(grams, LinearSVC(class_weight="balanced", C=0.5))


def weakened(table: pd.DataFrame) -> None:
    """Four folds with whole offices held out. The weakened grades count as the truth."""
    print("characters  slips  bad kept  model       accuracy  kappa  repair recall")
    for characters, slips, share in WEAKENINGS:
        is_kept = np.random.default_rng(10).random(len(table)) < share
        kept = table[is_kept | (table["grade"] < NEEDS_REPAIR)].reset_index(drop=True)
        weak = weaken(kept, characters, slips, seed=11)
        texts, grades = weak["text"], weak["grade"]
        for name, learn in {"spanwatch": fit, "linear SVM": linear_svm().fit}.items():
            found = np.zeros(len(weak), int)
            for train, test in GroupKFold(4).split(weak, groups=weak["office"]):
                found[test] = learn(texts[train], grades[train]).predict(texts[test])
            kappa = cohen_kappa_score(grades, found, weights="quadratic")
            recall = recall_score(grades >= NEEDS_REPAIR, found >= NEEDS_REPAIR)
            print(
                f"{characters:10} {slips:6} {share:9}  {name:10} "
                f"{np.mean(found == grades):9.3f} {kappa:6.3f} {recall:14.3f}"
            )


def timed(name: str, texts: int, work: Callable[[], Any]) -> Any:
    def cpu() -> float:
        times = os.times()
        return times.user + times.system + times.children_user + times.children_system

    wall, used = time.perf_counter(), cpu()
    result = work()
    wall, used = time.perf_counter() - wall, cpu() - used
    print(f"  {name:<18}{wall:7.2f} s wall {used:7.2f} s CPU {texts / used:8,.0f} texts/CPU s")
    return result


def measure(name: str, table: pd.DataFrame, folder: Path) -> None:
    texts, grades, size = list(table["text"]), list(table["grade"]), len(table)
    print(f"{name}: {size:,} texts, {sum(map(len, texts)):,} characters")
    few = texts[:100]
    model = timed("fit", size, lambda: fit(texts, grades))
    timed("predict", size, lambda: model.predict(texts))
    timed("assess", size, lambda: model.assess(texts))
    timed("assess singly", len(few), lambda: [model.assess([text]) for text in few])

    peer = linear_svm()
    timed("peer fit", size, lambda: peer.fit(texts, grades))
    timed("peer predict", size, lambda: peer.predict(texts))

    def command(*words: str) -> None:
        program = [str(Path(sys.executable).with_name("spanwatch")), "rating", *words]
        subprocess.run(
            [*program, "--model", "model.zip"], cwd=folder, check=True, capture_output=True
        )

    table.to_csv(folder / "reports.csv", index=False)
    timed("command: train", size, lambda: command("train", "reports.csv"))
    timed("command: predict", size, lambda: command("predict", "reports.csv"))
    table[:1].to_csv(folder / "one.csv", index=False)
    timed("command: one text", 1, lambda: command("predict", "one.csv"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--weakened", action="store_true")
    args = parser.parse_args()
    if args.weakened:
        if not args.file:
            parser.error("--weakened needs a file")
        weakened(pd.read_csv(args.file, keep_default_na=False))
        return
    if file := args.file:
        tables = {file.name: pd.read_csv(file, keep_default_na=False)}
    else:
        short = simulate_reports(20_000)
        report = short.groupby("grade").cumcount() // 200
        long = short.groupby(["grade", report])["text"].agg(" ".join).reset_index("grade")
        tables = {"simulated findings": short, "simulated reports": long}
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            measure(name, table, Path(folder))


if __name__ == "__main__":
    main()
