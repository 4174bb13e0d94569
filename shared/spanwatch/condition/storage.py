"""A fitted model as one ZIP file of JSON, NumPy arrays and Parquet tables. Nothing is pickled."""

import io
import json
import zipfile
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.common.model_file import MANIFEST, open_model
from spanwatch.common.output import whole_file
from spanwatch.condition.model import ConditionModel
from spanwatch.condition.outlook import Outlook
from spanwatch.condition.scales import Scale

FORMAT_VERSION = 1
MAX_BYTES = 4_000_000_000
_TABLES = ("bridges", "past", "left_out")


def save(model: ConditionModel, path: str | Path) -> None:
    """The file appears whole or not at all."""
    manifest = {
        "version": FORMAT_VERSION,
        "scale": asdict(model.scale),
        "components": list(model.outlooks),
        "findings": list(model.findings),
        "notes": model.notes,
    }
    tables = {name: getattr(model, name) for name in _TABLES}
    tables |= {f"findings/{name}": table for name, table in model.findings.items()}
    with whole_file(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest))
        for name, table in tables.items():
            archive.writestr(f"{name}.parquet", _storable(table).to_parquet())
        for number, outlook in enumerate(model.outlooks.values()):
            for field in fields(outlook):
                with archive.open(f"{number}/{field.name}.npy", "w", force_zip64=True) as member:
                    np.save(member, getattr(outlook, field.name), allow_pickle=False)


def load(path: str | Path) -> ConditionModel:
    with open_model(path, "condition", FORMAT_VERSION, MAX_BYTES) as (archive, manifest):
        return _read(archive, manifest)


def _read(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> ConditionModel:
    def table(name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(archive.read(f"{name}.parquet")))

    def outlook(number: int) -> Outlook:
        members = (archive.open(f"{number}/{field.name}.npy") for field in fields(Outlook))
        return Outlook(*(np.load(member, allow_pickle=False) for member in members))

    return ConditionModel(
        scale=Scale.from_dict(manifest["scale"]),
        outlooks={name: outlook(number) for number, name in enumerate(manifest["components"])},
        findings={name: table(f"findings/{name}") for name in manifest["findings"]},
        notes=manifest["notes"],
        **{name: table(name) for name in _TABLES},
    )


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """Parquet has no type for a column that mixes numbers and text, such as 7 and "N"."""
    return table.astype({name: "string" for name in table if table[name].dtype == object})
