"""What was fed, by farm day and pond."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from flask import Response, g, render_template, request
from flask.typing import ResponseReturnValue

from crabcore.errors import CrabmapError
from crabmap.serve.explanations import explain_error
from crabmap.serve.forms import written
from crabmap.serve.state import app_state
from crabmap.wiring.baiting import read_fed
from maps.density.days import number_of
from maps.density.listings import FeedingListing, ListingFilter, list_fed
from maps.export.listings import write_feedings
from maps.export.plan import write_plan
from maps.farm.status import FarmBook
from maps.ponds.names import exact_key
from maps.ponds.order import natural_key
from maps.store.entries import EntryKind

ROWS_AT_ONCE = 60
"""A page ends with the day in which it reaches this."""


@dataclass
class PondsDay:
    """The feed that one pond had on one farm day."""

    feedings: list[FeedingListing] = field(default_factory=list)
    hand_kg: float = 0.0

    @property
    def kg(self) -> float:
        return self.hand_kg + sum(each.fed_kg for each in self.feedings)


_Days = dict[date, dict[str, PondsDay]]


def page() -> ResponseReturnValue:
    farm = app_state().farm()
    days: _Days = {}
    trouble = None
    try:
        days = _by_day(farm, _filter())
    except CrabmapError as error:
        trouble = explain_error(error, g.say)
    first = max(request.args.get("skip", 0, type=int), 0)
    shown: _Days = {}
    for day in sorted(days, reverse=True)[first:]:
        shown[day] = dict(sorted(days[day].items(), key=lambda each: natural_key(each[0])))
        if sum(map(len, shown.values())) >= ROWS_AT_ONCE:
            break
    html = render_template(
        "history.html",
        ponds=[pond.name for pond in farm.index.ponds],
        only={name: request.args[name] for name in ("pond", "first_day", "last_day") if request.args.get(name)},
        days=shown,
        total_kg=sum(each.kg for ponds in days.values() for each in ponds.values()),
        older=first + len(shown) if first + len(shown) < len(days) else None,
        trouble=trouble,
    )
    return html, 422 if trouble else 200


def table() -> Response:
    only = _filter()
    feedings = _feedings(app_state().farm(), only)
    return written(f"{only.pond or ''}-feedings", ".csv", lambda path: write_feedings(feedings, path))


def commanded() -> Response:
    """The page that draws a feeding beside its plan."""
    with app_state().working():
        plan, fed = read_fed(app_state().db, feeding=request.args["id"])

        def write(path: Path) -> None:
            write_plan(plan, path, g.say.language, fed)

        return written(f"{plan.pond_name}-fed", ".html", write, save=False)


def _filter() -> ListingFilter:
    pond, first_day, last_day = (request.args.get(name) or None for name in ("pond", "first_day", "last_day"))
    return ListingFilter(pond, first_day, last_day)


def _feedings(farm: FarmBook, only: ListingFilter) -> list[FeedingListing]:
    return list_fed(app_state().db, only, farm.index) if app_state().has_store else []


def _by_day(farm: FarmBook, only: ListingFilter) -> _Days:
    days: _Days = defaultdict(lambda: defaultdict(PondsDay))
    for feeding in _feedings(farm, only):
        days[feeding.day][feeding.pond].feedings.append(feeding)
    for pond, entries in farm.records.items():
        for entry in entries if only.pond is None or exact_key(pond) == exact_key(only.pond) else ():
            if entry.kind is EntryKind.HAND_FED_KG and only.has_day(number_of(entry.day)):
                days[entry.day][pond].hand_kg += entry.value or 0
    return days
