"""The order in which the boat takes its passes, and where it breaks off to be filled."""

from dataclasses import dataclass, replace

import numpy as np

from maps.baiting.roadmap import Roadmap, RouteSegment

_NO_PATH_M = 1e9
_STOP_COST_M = 300.0
"""A refill takes about as long as this far."""
_LONGEST_MOVED = 3


@dataclass(frozen=True)
class SegmentRun:
    """One drive along a segment."""

    segment: RouteSegment
    bait_kg: float
    water_m2: float

    def reversed(self) -> "SegmentRun":
        return replace(self, segment=self.segment.reversed())


def passes_of(runs: list[SegmentRun], dock: int) -> list[list[SegmentRun]]:
    """Group the runs that follow on from each other. A lap starts at the dock if it goes by there."""
    passes: list[list[SegmentRun]] = []
    for run in runs:
        if not passes or passes[-1][-1].segment.end != run.segment.start:
            passes.append([])
        passes[-1].append(run)
    for index, each in enumerate(passes):
        starts = [run.segment.start for run in each]
        if dock in starts and each[-1].segment.end == starts[0]:
            passes[index] = each[starts.index(dock) :] + each[: starts.index(dock)]
    return passes


def order_passes(passes: list[list[SegmentRun]], roadmap: Roadmap, docks: np.ndarray) -> list[SegmentRun]:
    """A short round trip from the dock: the nearest pass next, and then every change of order that shortens it."""
    # Ports 2 i and 2 i + 1 are the two ends of pass i, and the dock is pass 0. Each has a node that enters it.
    entries = np.array(
        [*docks[:2], *(node for each in passes for node in (each[0].segment.start, each[-1].segment.end ^ 1))]
    )
    exits, owners = np.unique(entries ^ 1, return_inverse=True)
    costs_m = np.minimum(roadmap.costs_m(exits)[:, entries][owners], _NO_PATH_M)
    costs_m[:2] = np.minimum(roadmap.costs_m(docks).min(axis=0)[entries], _NO_PATH_M)  # on any of the dock's headings
    costs_m[:, :2] = costs_m[:2].T
    order = [0]
    waiting = np.arange(len(entries)) >= 2
    while waiting.any():
        order.append(int(np.where(waiting, costs_m[order[-1] ^ 1], np.inf).argmin()))
        waiting[[order[-1], order[-1] ^ 1]] = False
    ports = np.array([*order, 0])
    while (better := _improve_tour(ports, costs_m)) is not None:
        ports = better
    runs = []
    for port in ports[1:-1]:
        own = passes[port // 2 - 1]
        if port % 2:
            own = [run.reversed() for run in reversed(own)]
        runs += own
    return runs


def _improve_tour(ports: np.ndarray, costs_m: np.ndarray) -> np.ndarray | None:
    """The best of reversing a part of the tour, or moving a few passes elsewhere. None if neither helps."""
    outs = ports[:-1] ^ 1
    ins = ports[1:]
    links_m = costs_m[outs, ins]
    gains_m = np.triu(links_m[:, None] + links_m - costs_m[np.ix_(outs, outs)] - costs_m[np.ix_(ins, ins)], 1)
    a, b = np.unravel_index(gains_m.argmax(), gains_m.shape)
    options = [(gains_m[a, b], np.concatenate([ports[: a + 1], ports[b:a:-1] ^ 1, ports[b + 1 :]]))]
    for count in range(1, min(_LONGEST_MOVED + 1, len(links_m) - 1)):
        firsts = ins[:-count]
        lasts = outs[count:]
        freed_m = links_m[:-count] + links_m[count:] - costs_m[outs[:-count], ins[count:]]
        offsets = np.arange(len(links_m)) - np.arange(len(firsts))[:, None]
        for back, (heads, tails) in enumerate(((firsts, lasts), (lasts, firsts))):
            gains_m = freed_m[:, None] + links_m - costs_m[np.ix_(heads, outs)] - costs_m[np.ix_(tails, ins)]
            gains_m[(offsets >= 0) & (offsets <= count)] = 0
            a, b = np.unravel_index(gains_m.argmax(), gains_m.shape)
            moved = ports[a + 1 : a + 1 + count]
            rest = np.delete(ports, np.s_[a + 1 : a + 1 + count])
            if back:
                moved = moved[::-1] ^ 1
            at = b + 1 - count if b > a else b + 1
            options.append((gains_m[a, b], np.insert(rest, at, moved)))
    gain_m, better = max(options, key=lambda option: option[0])
    return better if gain_m > 0.01 else None


def split_into_loads(
    runs: list[SegmentRun], roadmap: Roadmap, docks: np.ndarray, hopper_kg: float
) -> list[list[SegmentRun]]:
    """Split the runs where the drives to the dock and back are shortest, with no load more than the hopper holds."""
    from_dock_m = roadmap.costs_m(docks).min(axis=0)
    starts, ends = np.transpose([(run.segment.start, run.segment.end) for run in runs])
    breaks_m = np.concatenate([[0], _STOP_COST_M + from_dock_m[ends[:-1] ^ 1] + from_dock_m[starts[1:]]])
    used_kg = np.cumsum([0, *(run.bait_kg for run in runs)])
    earliest = np.searchsorted(used_kg, used_kg - hopper_kg * (1 + 1e-9))
    best_m = np.zeros(len(used_kg))
    load_starts = np.zeros(len(used_kg), int)
    for end in range(1, len(used_kg)):
        costs_m = best_m[earliest[end] : end] + breaks_m[earliest[end] : end]
        best_m[end] = costs_m.min()
        load_starts[end] = earliest[end] + costs_m.argmin()
    loads = []
    end = len(runs)
    while end:
        loads.append(runs[load_starts[end] : end])
        end = load_starts[end]
    return loads[::-1]
