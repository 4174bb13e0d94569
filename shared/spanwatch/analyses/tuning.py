"""`tune`: the settings of each response's trees, chosen as the Lupu Bridge study chose them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.analyses import peers, search
from spanwatch.analyses.learner import Learner, r_squared
from spanwatch.analyses.model import Model
from spanwatch.analyses.record import ScreenedRecord, check_names
from spanwatch.analyses.relations import sample
from spanwatch.analyses.screening import screen
from spanwatch.common.errors import InputError
from spanwatch.common.extras import extra
from spanwatch.formats import Stream
from spanwatch.monitor.predict.training import BY_DRIVERS, MIN_ROWS
from spanwatch.replay import Progress
from spanwatch.site.schema import RESPONSES, Site, Trees

SHARES = (0.8, 0.5, 0.3)  # of the readings, for training; the settings are chosen on the first
BY_DEFAULT, FOLLOWED_ROWS = 3, 4000


@dataclass
class Tuning:
    record: ScreenedRecord
    settings: dict[str, Trees]
    summary: pd.DataFrame  # a row a channel: its settings, and the errors on the last 20%
    trials: pd.DataFrame
    scores: pd.DataFrame  # R² by channel and training share

    @property
    def site(self) -> Site:
        """The site with the tuned settings, ready for a `Monitor`."""
        site = self.record.site
        return site.model_copy(update={"trees": site.trees | self.settings})

    def site_file(self, text: str) -> str:
        """This site file with the tuned settings, and with its comments and layout kept."""
        with extra("tune"):
            import tomlkit

        document = tomlkit.parse(text)
        key = next((key for key in document if key.casefold() == "trees"), "trees")
        table = document.setdefault(key, tomlkit.table())
        for name, settings in self.settings.items():
            table[name] = tomlkit.inline_table()
            table[name].update(settings.model_dump(exclude_unset=True))
        return tomlkit.dumps(document)


def tune(
    site: Site,
    readings: pd.DataFrame | Stream,
    channels: Sequence[str] = (),
    trials: int = 50,
    progress: Progress = lambda share: None,
) -> Tuning:
    """Tune the trees of `channels`, or of three responses, on the first 80% of their readings."""
    check_names(site, channels, RESPONSES)
    if trials < 1:
        raise InputError("there must be at least one trial")
    record = screen(site, readings, lambda share: progress(0.1 * share))
    names = record.choose(channels, RESPONSES, BY_DEFAULT)
    tick = search.ticker(progress, 0.1, 2 * trials * len(names))
    tuning = [_tune_channel(record, name, trials, tick) for name in names]
    settings, summaries, tried, scores = zip(*tuning, strict=True)
    return Tuning(
        record,
        dict(zip(names, settings, strict=True)),
        pd.DataFrame(summaries),
        pd.concat(tried, ignore_index=True),
        pd.concat(scores, ignore_index=True),
    )


def _tune_channel(
    record: ScreenedRecord, name: str, trials: int, tick: Callable[[], object]
) -> tuple[Trees, dict[str, object], pd.DataFrame, pd.DataFrame]:
    drivers = Learner(record).drivers(name, working_at_end=False)
    rows = record.teaching(name, drivers)
    if not drivers or len(rows) < MIN_ROWS:
        raise InputError(
            f'"{name}" cannot be tuned: it needs {MIN_ROWS} sound readings that have a '
            "temperature or another driver beside them"
        )
    x, y = peers.weather_inputs(record, name, drivers)[rows], record.series(name)[rows]
    cuts = [round(share * len(rows)) for share in SHARES]

    def trial(start: int, stop: int) -> "_Trial | None":
        learner = Learner(record, rows[start])
        views = learner.fit(name, drivers)
        return _Trial(learner, views[BY_DRIVERS], drivers, rows[start:stop]) if views else None

    searches = {"ensemble alone": search.search_alone(x[: cuts[0]], y[: cuts[0]], trials, tick)}
    alone = best = searches["ensemble alone"].best
    attempts = [trial(*bounds) for bounds in search.fold_bounds(cuts[0], MIN_ROWS)]
    if folds := [attempt.errors for attempt in attempts if attempt]:
        searches["monitor"] = search.search(folds, cuts[0], trials, tick)
        best = searches["monitor"].best

    scores, errors = [], {"default_rmse": np.nan, "tuned_rmse": np.nan}
    for share, cut in zip(SHARES, cuts, strict=True):
        r2 = r_squared(y[cut:], search.predict_alone(alone, x[:cut], y[:cut], x[cut:]))
        score = {"training_share": share, "training_readings": cut, "r2_ensemble_alone": r2}
        test = trial(cut, len(rows))
        for label, settings in (("default", None), ("tuned", best)):
            score[f"r2_monitor_{label}"] = test.r_squared(settings) if test else np.nan
            if test and share == SHARES[0]:
                errors[f"{label}_rmse"] = np.sqrt(search.mean_square([test.errors], settings))
        scores.append({"channel": name} | score)

    summary = {"channel": name, "unit": record.site.channels[name].unit, "readings": len(rows)}
    summary |= dict.fromkeys(Trees.model_fields, np.nan) | best.model_dump(exclude_unset=True)
    tried = pd.concat({(name, model): found.trials for model, found in searches.items()})
    tried = tried.droplevel(2).rename_axis(["channel", "model"]).reset_index()
    return best, summary | errors, tried, pd.DataFrame(scores)


class _Trial:
    """The monitor's model with any trees, fitted before some later rows and tried on them."""

    def __init__(
        self, learner: Learner, untuned: Model, drivers: list[int], later: np.ndarray
    ) -> None:
        self._learner, self._untuned, self._drivers, self._later = learner, untuned, drivers, later
        self._data = learner.with_later(untuned, later[sample(len(later), FOLLOWED_ROWS)])

    def errors(self, settings: Trees | None) -> np.ndarray:
        """As in service, where the filter weighs the trees and follows the readings."""
        return self._untuned.errors_in_service(self._data, settings)

    def r_squared(self, settings: Trees | None) -> float:
        """As in the study, from the drivers alone."""
        record, name = self._learner.record, self._untuned.name
        model = self._learner.fit_with(name, self._drivers, settings)[BY_DRIVERS]
        return r_squared(record.series(name)[self._later], model.ahead(record.rows[self._later]))
