"""The mean density of each of a pond's survey days. A day is fitted once, and then kept beside the store."""

import json
import math
from collections.abc import Container
from dataclasses import astuple

from crabcore.intervals import Interval
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from maps.density.days import date_of
from maps.density.estimate import REACH_M, estimate_of
from maps.density.field import GaussianField
from maps.density.history import DayFigure
from maps.density.mesh import Mesh
from maps.density.observations import ObservationReader
from maps.density.pond_surveys import PondSurveys
from maps.density.tally import CellTally, mark_repeats
from maps.density.visits import outline_code
from maps.store.cache import SummaryCache
from maps.store.database import reading
from maps.store.location import Db

SEASON_DAYS = 300
_REVISION = 1
"""Raise it when the fit changes."""
_TREND_CELLS = 250
_WORTH_KEEPING = 10
"""The fewest survey days for which a cache is written."""
_AT_ONCE = 20
"""Days to a transaction, since a reader holds up a boat that is writing."""


def read_trend(db: Db, surveys: PondSurveys, mesh: Mesh, days: Container[int], progress: Progress) -> list[DayFigure]:
    """The figures of those of `days` that gave a map. `mesh` is that of the pond's own map."""
    cache = SummaryCache(db, f"trend {outline_code(surveys.pond)} {mesh.cell_m}", _REVISION)
    states = {day: surveys.state_of(day) for day in surveys.effort_days if day in days}
    kept = cache.load() if states else {}
    wanted = [day for day, state in states.items() if kept.get(str(day), [None])[0] != state]
    if wanted:
        # Only the mean is wanted, so the cells can be coarse.
        coarse_m = min(math.sqrt(mesh.water_m.area / _TREND_CELLS), 0.8 * REACH_M)
        coarse = Mesh(mesh.water_m, max(mesh.cell_m, coarse_m))
        field = GaussianField(coarse)
    for first in range(0, len(wanted), _AT_ONCE):
        batch = wanted[first : first + _AT_ONCE]
        with reading(db) as connection:
            reader = ObservationReader(connection, surveys.reels_on(batch), (surveys.pond, mesh))
            _, efforts = reader.observe(range(0), batch.__contains__, silent)
        mark_repeats(efforts)
        fresh = {}
        for done, day in enumerate(batch, first):
            progress(tr("Working out the trend"), done / len(wanted))
            # No fit starts from the day before's, or its result would depend on which days were kept.
            estimate = estimate_of(coarse, field, CellTally.on(coarse, efforts[efforts["day"] == day]))
            figures = estimate and astuple(DayFigure.of(date_of(day), coarse, estimate))[1:]
            fresh[str(day)] = states[day], json.dumps(figures).encode()
        kept |= fresh
        if len(surveys.effort_days) >= _WORTH_KEEPING:
            cache.save(fresh)
    found = {day: json.loads(kept[str(day)][1]) for day in states}
    return [DayFigure(date_of(day), Interval(*figures[0]), figures[1]) for day, figures in found.items() if figures]
