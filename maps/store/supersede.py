"""Footage that is counted again replaces its earlier count, and nothing is deleted."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, and_, or_, select

from maps.geo import LocalPlane
from maps.records import live_fingerprint
from maps.store.edits import latest_edits
from maps.store.schema import effort, exclusion, footage, supersession, survey

_SAME_TRACK_M = 2.0
_SAME_MOMENT_S = 1.0
_Key = tuple[str, str]
"""A survey's id, and a camera."""
_Spans = list[tuple[float, float]]


@dataclass(frozen=True)
class Reel:
    """One camera's footage in one survey, and how much of it still counts. An excluded survey replaces nothing."""

    survey_id: str
    camera: str
    start_s: float
    end_s: float
    superseded: bool
    covered_s: list[tuple[float, float]]
    """The intervals that other footage has replaced."""
    excluded: bool
    seqs: tuple[int, int] | None = None
    """The first and last effort row that are worth reading, as when only one pond of a night's round is wanted."""

    @property
    def counts(self) -> bool:
        return not self.superseded and not self.excluded

    @property
    def counted_s(self) -> float:
        """How much of its time counts."""
        if not self.counts:
            return 0.0
        total_s = 0.0
        reached_s = self.start_s
        for start_s, end_s in sorted(_overlap(self.covered_s, [(self.start_s, self.end_s)])):
            total_s += max(start_s - reached_s, 0)
            reached_s = max(reached_s, end_s)
        return total_s + self.end_s - reached_s

    def in_force(self, rows: np.ndarray) -> np.ndarray:
        """Which of its effort or gap rows have not been replaced."""
        return ~within(self.covered_s, rows["start_s"], rows["end_s"]) & (not self.superseded)


def within(spans_s: list[tuple[float, float]], start_s: Any, end_s: Any) -> np.ndarray:
    """Whether a row, or each of an array's, belongs to one of these intervals."""
    middle_s = np.add(start_s, end_s) / 2
    inside = np.zeros(np.shape(middle_s), bool)
    for first_s, last_s in spans_s:
        inside |= (first_s <= middle_s) & (middle_s <= last_s)
    return inside


def reels(connection: Connection, also_excluded: Collection[str] = ()) -> list[Reel]:
    """Every reel in the store, oldest first, as it would be if the surveys in `also_excluded` were left out too."""
    excluded = {edit.survey_id for edit in latest_edits(connection, exclusion, "survey_id") if edit.excluded}
    excluded.update(also_excluded)
    rows = connection.execute(select(footage)).all()
    claims = _Claims(connection, rows, excluded)
    covered_s = claims.covered_s()
    found = []
    for row in sorted(rows, key=lambda row: (row.start_s, row.survey_id, row.camera)):
        key = (row.survey_id, row.camera)
        found.append(
            Reel(
                row.survey_id,
                row.camera,
                row.start_s,
                row.end_s,
                superseded=key in claims.gone,
                covered_s=covered_s.get(key, []),
                excluded=row.survey_id in excluded,
            )
        )
    return found


class _Claims:
    """The stored claims of later counts on earlier ones, and which of them hold.

    Each count has a claim on every earlier one of its footage, so leaving one out of a chain breaks no other link.
    """

    def __init__(self, connection: Connection, footage_rows: Collection[Row[Any]], excluded: set[str]) -> None:
        self._footage = {(row.survey_id, row.camera): row for row in footage_rows}
        self._excluded = excluded
        self._by_claimant: dict[_Key, list[Row[Any]]] = defaultdict(list)
        self.gone: set[_Key] = set()
        for claim in connection.execute(select(supersession)):
            self._by_claimant[claim.survey_id, claim.camera].append(claim)
            if claim.start_s is None and claim.survey_id not in excluded:
                self.gone.add((claim.old_survey_id, claim.old_camera))

    def covered_s(self) -> dict[_Key, _Spans]:
        covered_s: dict[_Key, _Spans] = defaultdict(list)
        for key, claims in self._by_claimant.items():
            # A claim on an interval lapses when its own footage is replayed, since its start time may have been wrong.
            if key[0] in self._excluded or key in self.gone:
                continue
            direct = self._claimed_by(key)
            for claim in claims:
                if claim.start_s is not None:
                    old = (claim.old_survey_id, claim.old_camera)
                    spans_s = self._spans_s(key)
                    covered_s[old].extend(spans_s)
                    for older, shared_s in self._behind(old, spans_s, direct):
                        covered_s[older].extend(shared_s)
        return covered_s

    def _behind(self, key: _Key, spans_s: _Spans, reached: set[_Key]) -> Iterator[tuple[_Key, _Spans]]:
        """The earlier counts that only an excluded one links to a later, as when it renamed the camera.

        The link holds only at equal times, since a replay is often excluded for a wrong start.
        """
        if key[0] not in self._excluded or key in self.gone:
            return
        shared_s = _overlap(spans_s, self._spans_s(key))
        for claim in self._by_claimant.get(key, []):
            old = (claim.old_survey_id, claim.old_camera)
            moved_s = abs(self._footage[key].start_s - self._footage[old].start_s)
            if shared_s and old not in reached and (claim.start_s is not None or moved_s <= _SAME_MOMENT_S):
                yield old, shared_s
                yield from self._behind(old, shared_s, reached | self._claimed_by(key))

    def _claimed_by(self, key: _Key) -> set[_Key]:
        return {(claim.old_survey_id, claim.old_camera) for claim in self._by_claimant.get(key, [])}

    def _spans_s(self, key: _Key) -> _Spans:
        row = self._footage[key]
        return row.spans_s or [(row.start_s, row.end_s)]


def _overlap(a: _Spans, b: _Spans) -> _Spans:
    shared = ((max(one[0], other[0]), min(one[1], other[1])) for one in a for other in b)
    return [(start_s, end_s) for start_s, end_s in shared if start_s < end_s]


def supersede(connection: Connection, survey_id: str) -> list[str]:
    """Set a survey that has just arrived against all the others. Returns those whose count it replaces.

    Each claim depends on its two surveys alone, so the order in which surveys arrive does not matter.
    """
    dated = select(footage, survey.c.stored_s).join(survey)
    claims = []
    for own in connection.execute(dated.where(footage.c.survey_id == survey_id)).all():
        overlapping = and_(footage.c.camera == own.camera, footage.c.start_s < own.end_s, footage.c.end_s > own.start_s)
        rivals = dated.where(
            footage.c.survey_id != survey_id, or_(footage.c.fingerprint == own.fingerprint, overlapping)
        )
        for rival in connection.execute(rivals).all():
            old, new = sorted([own, rival], key=lambda each: (not _is_live(each), each.stored_s, each.survey_id))
            if claim := _claim(connection, new, old):
                claims.append(claim)
    if not claims:  # as is usual, so that merging a season does not list every reel for each survey
        return []
    standing = {(reel.survey_id, reel.camera) for reel in reels(connection) if not reel.superseded}
    connection.execute(supersession.insert(), claims)
    replaced = {(claim["old_survey_id"], claim["old_camera"]) for claim in claims} & standing
    return sorted({old_id for old_id, _ in replaced} - {survey_id})


def _is_live(row: Row[Any]) -> bool:
    """A live count is the first of its footage, whatever the clocks say."""
    return bool(row.fingerprint == live_fingerprint(row.survey_id, row.camera))


def _claim(connection: Connection, new: Row[Any], old: Row[Any]) -> dict[str, Any] | None:
    claim = {"survey_id": new.survey_id, "camera": new.camera, "old_survey_id": old.survey_id, "old_camera": old.camera}
    copied = old.fingerprint != new.fingerprint  # converted or trimmed, if it is the same footage at all
    if _is_live(new) or (copied and not _same_track(connection, new.survey_id, old.survey_id, new.camera)):
        return None
    is_partial = copied or new.spans_s
    return claim | {"start_s": new.start_s if is_partial else None, "end_s": new.end_s if is_partial else None}


def _same_track(connection: Connection, new_id: str, old_id: str, camera: str) -> bool:
    """Whether two cameras were in one place at one time. Names cannot tell: two boats may share them."""

    def track(survey_id: str) -> np.ndarray:
        columns = [(effort.c[f"start_{name}"] + effort.c[f"end_{name}"]) / 2 for name in ("s", "lat", "lon")]
        query = select(*columns).where(effort.c.survey_id == survey_id, effort.c.camera == camera)
        return np.array([tuple(row) for row in connection.execute(query.order_by(effort.c.end_s))]).reshape(-1, 3).T

    times_s, lats, lons = track(new_id)
    old_times_s, old_lats, old_lons = track(old_id)
    if not len(times_s) or not len(old_times_s):
        return False
    nearest = np.interp(times_s, old_times_s, np.arange(len(old_times_s))).round().astype(int)
    shared = np.abs(old_times_s[nearest] - times_s) <= _SAME_MOMENT_S
    plane = LocalPlane(lats[0], lons[0])
    old_m = [np.interp(times_s, old_times_s, axis) for axis in plane.east_north_m(old_lats, old_lons)]
    apart_m = np.hypot(*np.subtract(plane.east_north_m(lats, lons), old_m))[shared]
    return bool(shared.any() and np.median(apart_m) < _SAME_TRACK_M)
