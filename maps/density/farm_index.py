"""Which trips and feedings belong to which pond, with their sums, without reading a season's rows each time."""

import json
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from sqlalchemy import Connection, Row, select

from crabcore.progress import Progress, silent
from crabcore.translation import tr
from maps.density.days import farm_day_numbers
from maps.density.visits import NO_POND, VISIT_DTYPE, VisitFinder, outline_code
from maps.ponds.pond import Pond
from maps.store import schema
from maps.store.cache import SummaryCache
from maps.store.database import reading
from maps.store.feed_runs import feeding_of_run, list_runs, read_runs
from maps.store.location import Db
from maps.store.ponds import list_ponds, ponds_by_former_name
from maps.store.supersede import Reel, reels

_REVISION = 3
_WORTH_KEEPING = 20
"""The fewest reels or runs for which a cache is written."""
_TURN_S = 0.5
"""Of reading in one transaction, since a reader holds up a boat that is writing."""
_BOUNDS_BYTES = 32
_FED_REACH_DEG = 5e-5
"""About 5 m."""
_Summary = tuple[str, bytes]


@dataclass(frozen=True)
class FeedingSummary:
    """One feeding, with its pond and the feed that was commanded in it."""

    id: str
    stored_s: float
    boat: str
    pond: str
    """The name that its pond has now. If that is gone, the name that it had."""
    in_pond: bool
    """Whether `pond` is one of the store's ponds."""
    ration_kg: float
    kg_by_day: dict[int, float]
    """By the number of the farm day. Dry runs are not in it."""
    dry_run_kg: float
    first_fed_s: float | None
    last_fed_s: float | None
    run_ids: list[str]
    """For `read_runs`."""

    @property
    def fed_kg(self) -> float:
        return sum(self.kg_by_day.values())


@dataclass(frozen=True)
class FarmIndex:
    """A store's ponds, with the trips and the feedings of each."""

    ponds: list[Pond]
    reels: list[Reel]
    visits: np.ndarray
    """Of every reel, whether it counts or not. See `VISIT_DTYPE`."""
    feedings: list[FeedingSummary]
    """The latest last."""

    def visits_in(self, pond: Pond | None) -> np.ndarray:
        """The visits that count, in a pond or in none, in order of time."""
        return self.visits[self._counted & (self.visits["outline"] == (outline_code(pond) if pond else NO_POND))]

    def reels_in(self, pond: Pond, first_day: int = 0) -> list[Reel]:
        """The reels that count and were in a pond from that survey day on, each narrowed to its rows there."""
        visits = self.visits_in(pond)
        visits = visits[visits["day"] >= first_day]
        seqs = {index: (first, last) for index, first, last in visits[["reel", "first_seq", "last_seq"]].tolist()}
        return [replace(self.reels[index], seqs=seqs[index]) for index in sorted(seqs)]

    def feedings_in(self, pond: Pond) -> list[FeedingSummary]:
        return self._feedings_by_pond.get(pond.name, [])

    @cached_property
    def _counted(self) -> np.ndarray:
        return np.array([reel.counts for reel in self.reels], bool)[self.visits["reel"]]

    @cached_property
    def _feedings_by_pond(self) -> dict[str, list[FeedingSummary]]:
        found = defaultdict(list)
        for feeding in self.feedings:
            if feeding.in_pond:
                found[feeding.pond].append(feeding)
        return found


def read_index(db: Db, progress: Progress = silent, *, with_feedings: bool = True) -> FarmIndex:
    """Read a store's index. Only what is new since the last time is summed."""
    feeding = schema.feeding.c
    with reading(db) as connection:
        ponds = list_ponds(connection)
        every_reel = reels(connection)
        if with_feedings:
            runs = list_runs(connection)
            former = ponds_by_former_name(connection)
            query = select(feeding.id, feeding.stored_s, feeding.boat, feeding.pond, feeding.ration_kg)
            made_current = connection.execute(query.order_by(feeding.stored_s, feeding.id)).all()
    visits = _visits(db, ponds, every_reel, progress)
    feedings = _feedings(made_current, _run_sums(db, runs, progress), ponds, former) if with_feedings else []
    return FarmIndex(ponds, every_reel, visits, feedings)


def _refresh(
    db: Db,
    cache: SummaryCache,
    summaries: dict[str, _Summary],
    wanted: Sequence[str],
    summarise: Callable[[Connection, str], _Summary],
    progress: Progress,
) -> None:
    """Work out the `wanted` summaries, and keep them as it goes, so that an interruption loses little."""
    is_worth_keeping = len(summaries) + len(wanted) >= _WORTH_KEEPING
    left = deque(wanted)
    while left:
        progress(tr("Reading the store"), 1 - len(left) / len(wanted))
        fresh: dict[str, _Summary] = {}
        with reading(db) as connection:
            until_s = time.monotonic() + _TURN_S
            while left and (not fresh or time.monotonic() < until_s):
                key = left.popleft()
                fresh[key] = summarise(connection, key)
        summaries |= fresh
        if is_worth_keeping:
            cache.save(fresh)


def _visits(db: Db, ponds: list[Pond], every_reel: list[Reel], progress: Progress) -> np.ndarray:
    """A summary is a reel's bounds and then its visits. It holds while the reel and the ponds near it are the same."""
    finder = VisitFinder(ponds)
    cache = SummaryCache(db, "visits", (_REVISION, VISIT_DTYPE.itemsize))
    summaries = cache.load()
    by_key = {f"{reel.survey_id} {reel.camera}": reel for reel in every_reel}

    def state_of(reel: Reel, nearby: int) -> str:
        return f"{reel.end_s} {reel.superseded or reel.covered_s} {nearby}"

    def summarise(connection: Connection, key: str) -> _Summary:
        bounds, visits = finder.visits_of(connection, by_key[key])
        return state_of(by_key[key], finder.near(bounds[None])[0] @ finder.codes), bounds.tobytes() + visits.tobytes()

    known = [key for key in by_key if key in summaries]
    bounds = np.frombuffer(b"".join(summaries[key][1][:_BOUNDS_BYTES] for key in known)).reshape(-1, 4)
    nearby = (finder.near(bounds) @ finder.codes).tolist()
    good = {key for key, code in zip(known, nearby, strict=True) if summaries[key][0] == state_of(by_key[key], code)}
    _refresh(db, cache, summaries, [key for key in by_key if key not in good], summarise, progress)
    contents = [summaries[key][1][_BOUNDS_BYTES:] for key in by_key]
    visits = np.frombuffer(bytearray().join(contents), VISIT_DTYPE)
    visits["reel"] = np.repeat(np.arange(len(contents)), [len(each) // VISIT_DTYPE.itemsize for each in contents])
    return visits[np.argsort(visits["start_s"], kind="stable")]


def _run_sums(db: Db, runs: dict[str, int], progress: Progress) -> dict[str, list[dict]]:
    """The sums of each feeding's runs."""
    cache = SummaryCache(db, "runs", _REVISION)
    summaries = cache.load()

    def summarise(connection: Connection, run_id: str) -> _Summary:
        rows = read_runs(connection, [run_id])
        fed = rows[rows["dry_run"] == 0]
        days, owners = np.unique(farm_day_numbers(fed["start_s"], fed["start_lon"]), return_inverse=True)
        sums = {
            "run_id": run_id,
            "feeding_id": feeding_of_run(connection, run_id),
            "lon_lat": rows[["end_lon", "end_lat"]][len(rows) // 2].tolist(),
            "kg_by_day": list(zip(days.tolist(), np.bincount(owners, fed["kg"]).tolist(), strict=True)),
            "dry_run_kg": rows["kg"] @ rows["dry_run"],
            "span_s": [fed["start_s"].min(), fed["end_s"].max()] if len(fed) else [],
        }
        return str(runs[run_id]), json.dumps(sums).encode()

    wanted = [run_id for run_id, seq in runs.items() if run_id not in summaries or summaries[run_id][0] != str(seq)]
    _refresh(db, cache, summaries, wanted, summarise, progress)
    found = defaultdict(list)
    for sums in json.loads(b"[" + b",".join(summaries[run_id][1] for run_id in runs) + b"]"):
        found[sums["feeding_id"]].append(sums)
    return found


def _feedings(
    made_current: Sequence[Row], sums: dict[str, list[dict]], ponds: list[Pond], former: dict[str, Pond]
) -> list[FeedingSummary]:
    """A feeding is of the pond in which its feed fell, since names change. With no feed, its name must do."""
    places = shapely.points(np.reshape([runs[0]["lon_lat"] for runs in sums.values()], (-1, 2)))
    waters = shapely.STRtree([pond.water for pond in ponds])
    ids = list(sums)
    fell_in = {ids[index]: ponds[pond] for index, pond in waters.query_nearest(places, _FED_REACH_DEG).T.tolist()}
    found = []
    for feeding_id, stored_s, boat, name, ration_kg in made_current:
        runs = sums.get(feeding_id, [])
        pond = fell_in.get(feeding_id) if runs else former.get(name)
        kg_by_day: dict[int, float] = {}
        for day, kg in (each for run in runs for each in run["kg_by_day"]):
            kg_by_day[day] = kg_by_day.get(day, 0) + kg
        times_s = [time_s for run in runs for time_s in run["span_s"]]
        found.append(
            FeedingSummary(
                id=feeding_id,
                stored_s=stored_s,
                boat=boat,
                pond=pond.name if pond else name,
                in_pond=pond is not None,
                ration_kg=ration_kg,
                kg_by_day=kg_by_day,
                dry_run_kg=sum(run["dry_run_kg"] for run in runs),
                first_fed_s=min(times_s, default=None),
                last_fed_s=max(times_s, default=None),
                run_ids=[run["run_id"] for run in runs],
            )
        )
    return found
