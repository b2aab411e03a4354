"""Reading what a forecast rests on: a pond's recent surveys, the feed that fell there, and the checks of its model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from crabcore.progress import Progress
from maps.baiting.nights import FEED_DTYPE, LURES_FOR_S, NightTallies, forecast_mesh
from maps.check.correction import LEAST_ANSWERS
from maps.density.cells import MapCells, pond_cells
from maps.density.density_map import DensityMap
from maps.density.farm_index import FarmIndex
from maps.density.mesh import Mesh
from maps.density.observations import ObservationReader, Observations, ends_m
from maps.density.passes import passes_of
from maps.density.pond_surveys import PondSurveys
from maps.density.tally import CellTally, mark_repeats
from maps.ponds.pond import Pond
from maps.store.answers import read_answers
from maps.store.feed_runs import read_runs
from maps.store.models import CountingModel, read_models

_CHECK_HOLDS_DAYS = 300
_ACROSS_SPREAD = np.array([-3, -1, 1, 3]) / 8


@dataclass(frozen=True)
class SurveyHistory:
    """The surveys that a plan follows, with the feed that fell before them and how far their model is proven."""

    pond: Pond
    mesh: Mesh
    observations: Observations
    """With the repeats of its effort marked."""
    models: Sequence[CountingModel]
    starter_share: float
    """Of the effort, the share that a starter model counted."""
    starter_precision: float | None
    """The share of that model's sightings in this pond that a person found to be crabs. None until it is checked."""
    feed: np.ndarray = field(default_factory=lambda: np.empty(0, FEED_DTYPE))

    @classmethod
    def of_map(cls, pond: Pond, density_map: DensityMap) -> "SurveyHistory":
        """The history behind a map. A map knows nothing of the feed."""
        correction = density_map.check.correction
        precision = correction.precision.estimate if correction and correction.precision else None
        has_starter = any(model.is_starter for model in density_map.models)
        return cls(
            pond, forecast_mesh(pond), density_map.observations, density_map.models, 1.0 * has_starter, precision
        )

    @cached_property
    def nights(self) -> NightTallies | None:
        return NightTallies.of(self.mesh, self.observations.efforts, self.feed)

    @cached_property
    def cells(self) -> MapCells:
        """The cells with no densities, for how well their bottom was seen."""
        tally = CellTally.on(self.mesh, self.observations.efforts)
        return pond_cells(self.mesh, tally, None, passes_of(self.observations, self.pond.plane))


def read_history(
    connection: Connection, index: FarmIndex, surveys: PondSurveys, days: range, spread_m: float, progress: Progress
) -> SurveyHistory:
    """The history of these survey days. The feed is taken to have fallen across a strip `spread_m` wide."""
    pond = surveys.pond
    mesh = forecast_mesh(pond)
    reels = surveys.reels_on(days)
    seen, _ = ObservationReader(connection, reels, (pond, mesh)).observe(days, lambda day: False, progress)
    mark_repeats(seen.efforts)
    by_reel_m2 = np.bincount(seen.efforts["reel"], seen.efforts["area_m2"], len(reels))
    models = read_models(connection, {reels[number].survey_id for number in np.flatnonzero(by_reel_m2)})
    starters = {survey_id: model for survey_id, model in models.items() if model.is_starter}
    starter_m2 = by_reel_m2 @ [reel.survey_id in starters for reel in reels]
    return SurveyHistory(
        pond=pond,
        mesh=mesh,
        observations=seen,
        models=list(dict.fromkeys(models.values())),
        starter_share=float(starter_m2 / by_reel_m2.sum()) if starters else 0.0,
        starter_precision=_precision(connection, index, pond, [*starters.values()][-1], days) if starters else None,
        feed=_feed(connection, index, pond, seen.efforts["start_s"], spread_m),
    )


def _precision(connection: Connection, index: FarmIndex, pond: Pond, model: CountingModel, days: range) -> float | None:
    """What fools a model lies in the pond all season. So any night's check holds, but not another pond's."""
    reels = index.reels_in(pond, days.stop - _CHECK_HOLDS_DAYS)
    models = read_models(connection, {reel.survey_id for reel in reels})
    reels = [reel for reel in reels if models[reel.survey_id].sha256 == model.sha256]
    seqs: dict[str, list[range]] = {}
    for reel in reels:
        assert reel.seqs
        seqs.setdefault(reel.survey_id, []).append(range(reel.seqs[0], reel.seqs[1] + 1))
    answers = [
        verdict["crab"]
        for subject, verdict in read_answers(connection, list(seqs)).items()
        if verdict.get("crab") is not None and any(subject.effort_seq in each for each in seqs[subject.survey_id])
    ]
    return float(np.mean(answers)) if len(answers) >= LEAST_ANSWERS else None


def _feed(connection: Connection, index: FarmIndex, pond: Pond, seen_s: np.ndarray, spread_m: float) -> np.ndarray:
    """Where the feed fell that may have drawn the crabs that were seen at these times."""
    first_s, last_s = seen_s.min(initial=np.inf) - LURES_FOR_S, seen_s.max(initial=-np.inf)
    run_ids = [
        run_id
        for feeding in index.feedings_in(pond)
        if feeding.first_fed_s and feeding.last_fed_s and feeding.first_fed_s < last_s and feeding.last_fed_s > first_s
        for run_id in feeding.run_ids
    ]
    rows = read_runs(connection, run_ids)
    rows = rows[rows["dry_run"] == 0]
    starts, stops = (each @ [1, 1j] for each in ends_m(rows, pond.plane))
    places = ((starts + stops) / 2 + 1j * np.exp(1j * np.angle(stops - starts)) * spread_m * _ACROSS_SPREAD[:, None]).T
    feed = np.zeros(places.shape, FEED_DTYPE)
    feed["place_m"] = np.stack([places.real, places.imag], axis=-1)
    feed["time_s"] = rows["end_s"][:, None]
    feed["kg"] = rows["kg"][:, None] / len(_ACROSS_SPREAD)
    return feed.ravel()
