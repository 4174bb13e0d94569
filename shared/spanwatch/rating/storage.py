"""A model as one ZIP file of JSON and NumPy arrays. Fragments are kept as hashes; no pickle."""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.common.model_file import MANIFEST, open_model
from spanwatch.common.output import all_or_nothing
from spanwatch.condition.scales import Scale
from spanwatch.rating.model import RatingModel
from spanwatch.rating.scoring import Scorer
from spanwatch.rating.text import Wording

FORMAT = "spanwatch rating model"
FORMAT_VERSION = 1  # also of how a text becomes fragments
MAX_BYTES = 200_000_000  # unpacked


def save(model: RatingModel, path: str | Path) -> None:
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "grades": model.grades,
        "examples": model.examples,
        "scale": model.scale and asdict(model.scale),
        "wording": asdict(model.wording),
        "least_familiar": model.least_familiar,
    }
    arrays = {"vocabulary": model.vocabulary, "calibration": model.calibration} | vars(model.scorer)
    if model.cuts is not None:
        arrays["cuts"] = model.cuts
    with (
        all_or_nothing(Path(path).parent) as scratch,
        zipfile.ZipFile(scratch / Path(path).name, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        with archive.open(MANIFEST, "w") as member:
            member.write(json.dumps(manifest).encode())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


def load(path: str | Path) -> RatingModel:
    """Open a file that `RatingModel.save` wrote."""
    with open_model(path, "rating", FORMAT_VERSION, MAX_BYTES) as (archive, manifest):
        return _read(archive, manifest)


def _read(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> RatingModel:
    if manifest.get("format") != FORMAT:
        raise ValueError("it is another kind of file")

    def array(name: str, *shape: int) -> np.ndarray:
        values = np.load(archive.open(f"{name}.npy"), allow_pickle=False)
        if (shape and values.shape != shape) or not np.isfinite(values).all():
            raise ValueError(f"{name}.npy is damaged")
        return values

    vocabulary, steps = array("vocabulary"), len(manifest["grades"]) - 1
    words = manifest["wording"]
    return RatingModel(
        grades=manifest["grades"],
        examples=manifest["examples"],
        scale=manifest["scale"] and Scale.from_dict(manifest["scale"]),
        wording=Wording(tuple(words["stop_words"]), tuple(words["phrases"]), words["portuguese"]),
        vocabulary=vocabulary,
        scorer=Scorer(
            array("weights", len(vocabulary), steps),
            array("squares", len(vocabulary), steps),
            array("intercepts", steps),
        ),
        calibration=array("calibration", steps, steps + 1),
        least_familiar=float(manifest["least_familiar"]),
        cuts=array("cuts", steps) if "cuts.npy" in archive.namelist() else None,
    )
