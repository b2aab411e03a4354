"""The list of trips, and leaving one out of every map."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import Message, tr
from maps.store import schema
from maps.store.edits import add_edit
from maps.store.supersede import Reel, reels

SHORT_ID = 8
_LEAST_ID = 4
_LEAST_CHANGE_S = 0.5


@dataclass(frozen=True)
class SurveyHeader:
    """A survey's identity, time, place and state. Its ponds and figures are in a `TripListing`."""

    id: str
    boat: str
    backend: str
    start_s: float
    end_s: float
    lat: float | None
    lon: float | None
    """Of one point on its track. None if it never had a position."""
    state: Message
    is_superseded: bool


def list_headers(connection: Connection) -> list[SurveyHeader]:
    """Every survey, oldest first. It reads one row of each one's track."""
    survey = schema.survey.c

    def place(axis: str) -> ColumnElement[float]:
        firsts = (
            select(row[axis]).where(row.survey_id == survey.id, row[axis].is_not(None)).order_by(row.seq)
            for row in (schema.effort.c, schema.gap.c)
        )
        return func.coalesce(*(first.limit(1).scalar_subquery() for first in firsts))

    by_survey = defaultdict(list)
    for reel in reels(connection):
        by_survey[reel.survey_id].append(reel)
    query = select(survey.id, survey.boat, survey.backend, survey.start_s, place("end_lat"), place("end_lon"))
    found = []
    for survey_id, boat, backend, start_s, lat, lon in connection.execute(query.order_by("start_s", "stored_s")):
        own = by_survey[survey_id]
        end_s = max((reel.end_s for reel in own), default=start_s)
        is_superseded = all(reel.superseded for reel in own)
        found.append(SurveyHeader(survey_id, boat, backend, start_s, end_s, lat, lon, _state(own), is_superseded))
    return found


def survey_named(connection: Connection, start_of_id: str) -> str:
    wanted = start_of_id.strip().lower()
    ids = [each for each in connection.scalars(select(schema.survey.c.id)) if each.startswith(wanted)]
    if len(wanted) < _LEAST_ID or len(ids) > 1:
        raise CrabmapError(Code.SURVEY_UNKNOWN, tr("give more of the survey's id than {id!r}", id=start_of_id))
    if not ids:
        message = tr("no survey's id starts with {id!r}; `crabmap surveys` lists them", id=start_of_id)
        raise CrabmapError(Code.SURVEY_UNKNOWN, message)
    return str(ids[0])


@dataclass(frozen=True)
class ExclusionChange:
    """The surveys that were excluded and restored, and the others whose counts changed with them, by whole id."""

    excluded: list[str]
    restored: list[str]
    revived: list[str]
    """Those that count again, wholly or in part, since what superseded them is now excluded."""
    superseded: list[str]
    """Those that a restored survey supersedes again."""


def set_excluded(connection: Connection, start_of_id: str, excluded: bool) -> str:
    """Leave a survey out of every map, or take it back in. Returns its whole id.

    While it is left out, the counts that it superseded are in force again.
    """
    if excluded:
        return change_exclusions(connection, exclude=[start_of_id]).excluded[0]
    return change_exclusions(connection, restore=[start_of_id]).restored[0]


def change_exclusions(
    connection: Connection, exclude: Sequence[str] = (), restore: Sequence[str] = ()
) -> ExclusionChange:
    """Like `set_excluded` for several, so that a replay and the count before it can be named in either order."""
    excluded = [survey_named(connection, each) for each in exclude]
    restored = [survey_named(connection, each) for each in restore]
    named = [*excluded, *restored]
    standing = {reel.survey_id for reel in reels(connection, also_excluded=named) if not reel.superseded}
    for survey_id in named:
        if survey_id not in standing:
            message = tr("survey {id} is superseded; name the later count of the same footage", id=survey_id)
            raise CrabmapError(Code.OPTION_INVALID, message)
    before = reels(connection)
    for survey_id in excluded:
        add_edit(connection, schema.exclusion, survey_id=survey_id, excluded=True)
    for survey_id in restored:
        add_edit(connection, schema.exclusion, survey_id=survey_id, excluded=False)
    gains_s: dict[str, float] = defaultdict(float)
    for was, now in zip(before, reels(connection), strict=True):
        if now.survey_id not in named:
            gains_s[now.survey_id] += now.counted_s - was.counted_s
    revived = [survey_id for survey_id, gain_s in gains_s.items() if gain_s > _LEAST_CHANGE_S]
    superseded = [survey_id for survey_id, gain_s in gains_s.items() if gain_s < -_LEAST_CHANGE_S]
    return ExclusionChange(excluded, restored, revived, superseded)


def _state(own: list[Reel]) -> Message:
    if all(reel.superseded for reel in own):
        return tr("superseded")
    if own[0].excluded:
        return tr("excluded")
    if any(reel.superseded or reel.covered_s for reel in own):
        return tr("partly superseded")
    return tr("counted")
