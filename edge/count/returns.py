"""Telling which of a clip's tracks are the same crab, seen twice at once or seen again."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from edge.count.clip_tracker import ClipTrack, TrackPlace
from edge.count.picture_motion import PictureStep

_MEMORY_S = 60.0
_SAME_PLACE_SIZES = 0.6
_WALK_SIZES_PER_S = 0.3
"""Besides the speed at which it was seen to walk."""
_MOST_WALK_SIZES = 2.0
_LIMB_S = 1.0
_LIMB_SIZE_SHARE = 0.5
_DASH_S = 3.0
_DASH_SIZES = 3.0
_STILL_SIZES_PER_S = 0.5
_MEASURED_SLIP = 0.02
_UNMEASURED_SLIP = 0.3
"""Of the way that the picture has moved."""


def group_by_crab(tracks: Sequence[ClipTrack], steps: Sequence[PictureStep]) -> list[list[ClipTrack]]:
    """The tracks of each distinct crab. They come, and are given back, in the order in which they began."""
    pairs = [*_doubles(tracks, steps), *_limbs(tracks, steps)]
    visits = [[tracks[index] for index in group] for group in _components(len(tracks), pairs)]
    groups = _components(len(visits), _returns(visits, steps))
    return [[track for index in group for track in visits[index]] for group in groups]


def _doubles(tracks: Sequence[ClipTrack], steps: Sequence[PictureStep]) -> Iterator[tuple[int, int]]:
    """The pairs of tracks that were in one place for as long as both lasted."""
    for first, track in enumerate(tracks):
        frames = [place.frame for place in track.places]
        for second in range(first + 1, len(tracks)):
            shared = [place for place in tracks[second].places if place.frame <= frames[-1]]
            if not shared:
                break
            before = np.searchsorted(frames, [place.frame for place in shared], side="right") - 1
            aparts = [_apart(track.places[index], place, steps) for index, place in zip(before, shared, strict=True)]
            if np.median(aparts) < track.same_crab_sizes(tracks[second]):
                yield first, second


def _limbs(tracks: Sequence[ClipTrack], steps: Sequence[PictureStep]) -> Iterator[tuple[int, int]]:
    """A large crab's leg reaches into the picture first, and may get a track of its own. Each with its crab's."""
    for index, limb in enumerate(tracks):
        if not all(place.is_cut for place in limb.places):
            continue
        aparts = {}
        for other, crab in enumerate(tracks):
            overlap_s = min(limb.seen_s, crab.seen_s) - max(limb.path[0][0], crab.path[0][0])
            if overlap_s > -_LIMB_S and limb.largest_px < _LIMB_SIZE_SHARE * crab.largest_px:
                own = limb.places[len(limb.places) // 2]
                large = (place for place in crab.places if _LIMB_SIZE_SHARE * place.size_px > limb.largest_px)
                if body := min(large, key=lambda place: abs(place.frame - own.frame), default=None):
                    earlier, later = sorted((own, body), key=lambda place: place.frame)
                    aparts[other] = _apart(earlier, later, steps)
        if aparts and aparts[nearest := min(aparts, key=aparts.__getitem__)] < _SAME_PLACE_SIZES:
            yield index, nearest


def _returns(visits: list[list[ClipTrack]], steps: Sequence[PictureStep]) -> list[tuple[int, int]]:
    """Each visit with the next of the same crab, as the assignment that fits best over the whole clip."""
    count = len(visits)
    if not count:
        return []
    starts = [visit[0] for visit in visits]
    speeds = [max(_walking_speed(track, steps) for track in visit) for visit in visits]
    # The last `count` columns stand for no return. A cost of 0 would be no entry at all.
    costs = {(index, count + index): 2.0 for index in range(count)}
    for first, visit in enumerate(visits):
        end = max((track.places[-1] for track in visit), key=lambda place: place.frame)
        place = end.carried()
        frame = end.frame
        slip_px = 0.0
        travel_px = 0.0
        for second in range(first + 1, count):
            start = starts[second].places[0]
            away_s = steps[start.frame].time_s - steps[end.frame].time_s
            if away_s > _MEMORY_S:
                break
            if start.frame <= end.frame:
                continue
            for step in steps[frame + 1 : start.frame + 1]:
                place = place.through(step.warp)
                travel_px += step.travel_px
                slip_px += step.travel_px * (_MEASURED_SLIP if step.measured else _UNMEASURED_SLIP)
            frame = start.frame
            walk = min((_WALK_SIZES_PER_S + max(speeds[first], speeds[second])) * away_s, _MOST_WALK_SIZES)
            size_px = max(min(place.size_px, end.size_px), start.size_px)
            # Under a still camera, a crab that vanishes as another comes from nowhere has only dashed.
            if (
                not (end.is_cut or start.is_cut)
                and away_s < _DASH_S
                and travel_px < _STILL_SIZES_PER_S * size_px * away_s
            ):
                walk = _DASH_SIZES
            misfit = abs(place.point_px - start.point_px) / math.hypot((_SAME_PLACE_SIZES + walk) * size_px, slip_px)
            if misfit < 1:
                costs[first, second] = 1 + misfit
    matrix = coo_matrix((list(costs.values()), tuple(np.array(list(costs), np.int32).T)), shape=(count, 2 * count))
    rows, columns = min_weight_full_bipartite_matching(matrix.tocsr())
    return [(row, column) for row, column in zip(rows.tolist(), columns.tolist(), strict=True) if column < count]


def _walking_speed(track: ClipTrack, steps: Sequence[PictureStep]) -> float:
    """In its own sizes per second, less what uneven boxes can explain."""
    first = track.places[0]
    last = track.places[-1]
    walked = _apart(first, last, steps) - _SAME_PLACE_SIZES
    return walked / (steps[last.frame].time_s - steps[first.frame].time_s) if walked > 0 else 0.0


def _apart(earlier: TrackPlace, later: TrackPlace, steps: Sequence[PictureStep]) -> float:
    """How far apart two places are on the bottom, in crab sizes."""
    place = earlier.carried()
    for step in steps[earlier.frame + 1 : later.frame + 1]:
        place = place.through(step.warp)
    offset_px = place.point_px - later.point_px
    flatness = min(earlier.flatness, later.flatness)
    return math.hypot(offset_px.real, flatness * offset_px.imag) / max(place.size_px, later.size_px)


def _components(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The indices that these pairs join, in order of each group's first."""
    edges = np.array(list(pairs), np.int32).reshape(-1, 2)
    graph = coo_matrix((np.ones(len(edges)), tuple(edges.T)), shape=(count, count))
    groups: dict[int, list[int]] = {}
    for index, label in enumerate(connected_components(graph, directed=False)[1].tolist()):
        groups.setdefault(label, []).append(index)
    return list(groups.values())
