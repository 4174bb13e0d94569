"""A model's results as CSV files."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.condition.inventory import OVERALL
from spanwatch.condition.model import ConditionModel
from spanwatch.condition.outlook import AS_MAINTAINED, NO_REPAIRS, probabilities
from spanwatch.formats.table_csv import write_table

_DECIMALS = 7


def write_tables(
    model: ConditionModel,
    ranked: pd.DataFrame,
    mix: pd.DataFrame,
    years: int,
    folder: Path,
    progress: Callable[[float], object] = lambda share: None,
) -> None:
    """Forecasts and the plan go in the folder, and the findings in `details` inside it."""
    ahead = range(1, years + 1)
    by_bridge: dict[str, Callable[[ConditionModel], pd.DataFrame]] = {
        "forecast": lambda part: part.forecast(ahead),
        "forecast-no-repairs": lambda part: part.forecast(ahead, NO_REPAIRS),
        "transitions": lambda part: _likely(part.transitions()),
    }
    if len(model.outlooks) > 1:
        by_bridge["components"] = lambda part: component_summary(part, years)
    for done, (name, table) in enumerate(by_bridge.items(), 1):
        write_csv(map(table, model.batches()), folder / f"{name}.csv")
        progress(done / len(by_bridge))

    write_csv([ranked], folder / "bridges.csv")
    write_csv([mix], folder / "network.csv")
    write_csv([model.left_out.reset_index()], folder / "left-out.csv")
    (folder / "details").mkdir(exist_ok=True)
    for name, finding in model.findings.items():
        write_csv([finding], folder / "details" / f"{name}.csv")


def component_summary(model: ConditionModel, years: int) -> pd.DataFrame:
    """Each component's chance of being Poor, Fair or Good by year, as maintained."""
    ahead = np.arange(1, years + 1)
    tables = []
    for component in [name for name in model.outlooks if name != OVERALL]:
        chances = probabilities(model.cumulative(ahead, AS_MAINTAINED, component))
        names = model.bridges["bridge"].iloc[model.outlooks[component].bridge]
        levels = [pd.Index(names), pd.Index([component]), pd.Index(ahead)]
        index = pd.MultiIndex.from_product(levels, names=["bridge", "component", "years"])
        bands = model.scale.bands(chances).reshape(-1, 3)
        tables.append(pd.DataFrame(bands, index, ["poor", "fair", "good"]).reset_index())
    return pd.concat(tables)


def write_csv(parts: Iterable[pd.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        write_table(parts, file, _DECIMALS)


def _likely(transitions: pd.DataFrame) -> pd.DataFrame:
    return transitions[transitions["probability"].round(_DECIMALS) > 0]
