"""Getting from any pose of the route to any other, round whatever lies between.

Node `2 i` is pose `i`, and node `2 i + 1` is the same place on the opposite heading.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from maps.baiting.dubins import DubinsPlanner, rows

_RANKS = (1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 24, 40)
"""Which of a pose's nearest it is joined to. The far ones are for boats that turn wide."""
_NEAR_ENDS = 10
_SHORTCUT_TRIES = 24


@dataclass(frozen=True)
class RouteSegment:
    """A few metres of a lane or a lap, which is fed at one rate. The boat can break off at either end."""

    start: int
    end: int
    """Nodes of the roadmap."""
    path: np.ndarray

    @property
    def length_m(self) -> float:
        return float(np.abs(np.diff(self.path)).sum())

    def reversed(self) -> "RouteSegment":
        return RouteSegment(self.end ^ 1, self.start ^ 1, self.path[::-1])


class Roadmap:
    """A graph of the poses in a pond, whose edges are paths that the boat can drive."""

    def __init__(self, dubins: DubinsPlanner, poses: np.ndarray, steps: np.ndarray, ends: np.ndarray) -> None:
        """`steps` are pairs of poses that must be tried, and `ends` the poses at which lanes stop."""
        self._dubins = dubins
        self.radius_m = dubins.radius_m
        self.poses = np.stack([poses, poses * [1, -1]], axis=1).reshape(-1, 2)
        pairs = np.vstack(
            [
                steps,
                _neighbour_pairs(poses, np.arange(len(poses)), _RANKS),
                _neighbour_pairs(poses, ends, range(1, _NEAR_ENDS)),
            ]
        )
        pairs = np.unique(np.sort(pairs, axis=1), axis=0)
        a, b = (2 * pairs[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]).reshape(-1, 2).T
        costs_m = dubins.costs_m(self.poses[a], self.poses[b])
        a, b, costs_m = (each[np.isfinite(costs_m) & (a != b)] for each in (a, b, costs_m))
        mirrored = a != b ^ 1  # every path can be driven backwards as well
        edges = np.concatenate([[a, b], [b[mirrored] ^ 1, a[mirrored] ^ 1]], axis=1).astype(np.int32)
        costs_m = np.append(costs_m, costs_m[mirrored])
        shape = (len(self.poses),) * 2

        # From a node off the largest circuit, the boat could not get back, or could never have got there.
        circuits = connected_components(sparse.csr_array((costs_m, edges), shape), True, "strong")[1]
        self._on_circuit = circuits == np.bincount(circuits).argmax()
        safe = np.equal(*circuits[edges])
        self._graph = sparse.csr_array((costs_m[safe], edges[:, safe]), shape)

    def can_drive(self, segment: RouteSegment) -> bool:
        """Whether the boat can get to the segment and leave it again, in one direction or the other."""
        return any(self._on_circuit[segment.start ^ flip] and self._on_circuit[segment.end ^ flip] for flip in (0, 1))

    def nodes_at(self, place: complex) -> np.ndarray:
        """The nodes at a place, on every heading on which the boat can come or go."""
        nodes = np.flatnonzero(self.poses[:, 0] == place)
        return np.asarray(nodes[self._on_circuit[nodes] | self._on_circuit[nodes ^ 1]])

    def steps_near(self, shape_m: shapely.Geometry, longest_m: float, most: int) -> list[RouteSegment]:
        """An even sample of the short edges that start in a shape and can be driven."""
        steps = self._graph.tocoo()
        near = shapely.contains_xy(shape_m, rows(self.poses[:, 0]))
        kept = np.flatnonzero((near & self._on_circuit)[steps.row] & (steps.data > 1) & (steps.data < longest_m))
        a, b = (nodes[kept[:: len(kept) // most + 1]] for nodes in (steps.row, steps.col))
        paths = self._dubins.paths(self.poses[a], self.poses[b])
        return [RouteSegment(*each) for each in zip(a.tolist(), b.tolist(), paths, strict=True)]

    def costs_m(self, starts: np.ndarray) -> np.ndarray:
        """The cost from each of these nodes to every node."""
        return np.asarray(dijkstra(self._graph, indices=starts))

    def path(self, start: int, end: int) -> np.ndarray:
        """The corners of the shortest path between two nodes, with both ends."""
        costs_m, before = dijkstra(self._graph, indices=start, return_predecessors=True)
        nodes = [end]
        while nodes[-1] != start:
            nodes.append(before[nodes[-1]])
        route = np.array(nodes[::-1])
        kept = route[self._shortcut(route, costs_m[route])]
        # A node lies on the straight line between the corners on either side of it.
        corners = [path[1:-1] for path in self._dubins.paths(self.poses[kept[:-1]], self.poses[kept[1:]])]
        path = np.concatenate([self.poses[[start], 0], *corners, self.poses[[end], 0]])
        return np.asarray(path[[True, *(np.abs(np.diff(path)) > 1e-6)]])  # two lines can share a pose

    def _shortcut(self, route: np.ndarray, along_m: np.ndarray) -> list[int]:
        """Which of its nodes to keep, with every shortcut that stays in the water."""
        tried = np.unique(np.linspace(0, len(route) - 1, _SHORTCUT_TRIES).round().astype(int))
        a, b = (tried[each] for each in np.triu_indices(len(tried), 1))
        costs_m = np.full((len(route), len(route)), np.inf)
        costs_m[a, b] = self._dubins.costs_m(self.poses[route[a]], self.poses[route[b]])
        costs_m[np.arange(len(route) - 1), np.arange(1, len(route))] = (
            np.diff(along_m) + 1e-9
        )  # a zero would be no edge
        before = dijkstra(costs_m, indices=0, return_predecessors=True)[1]
        kept = [len(route) - 1]
        while kept[-1]:
            kept.append(before[kept[-1]])
        return kept[::-1]


def _neighbour_pairs(poses: np.ndarray, among: np.ndarray, ranks: tuple[int, ...] | range) -> np.ndarray:
    wanted = [rank for rank in ranks if rank <= len(among)]
    if not wanted:
        return np.empty((0, 2), int)
    points_m = rows(poses[among, 0])
    return np.column_stack([among.repeat(len(wanted)), among[KDTree(points_m).query(points_m, wanted)[1].ravel()]])
