"""A pond's crabs from night to night: where they keep, how they stray, and whether they come to the feed."""

from dataclasses import dataclass

import numpy as np

from pondsim.world import SimulatedPond, turned_back_m

_LURE_M = 2.0
"""How near a crab that comes to the feed settles to a pellet."""
_CROWD_M = 8.0


@dataclass(frozen=True)
class CrabHabits:
    """How crabs move between nights. By default the patches last, while each crab takes a new place in them."""

    settled_share: float = 0.0
    """The crabs that are on the very same spot as the night before."""
    new_patches_every: int | None = None
    """In nights."""
    stray_m: float = 0.0
    """How far each crab strays from its patch each night, as a deviation along either axis."""
    walk_m: float = 0.0
    """The same, but from wherever it was the night before, so that the patches disperse."""
    patch_walk_m: float = 0.0
    """The same, for each patch as a whole."""
    lured_share: float = 0.0
    """The crabs that go where yesterday's feed fell."""
    lure_power: float = 1.0
    """Above 1, heavy feed draws more crabs for each kilogram than light feed does."""


class SimulatedSeason:
    """A season of one pond, a night at a time. On the first night the crabs are where the pond has them."""

    def __init__(self, pond: SimulatedPond, habits: CrabHabits, first_m: np.ndarray | None = None) -> None:
        self.pond = pond
        self.habits = habits
        self.night = 0
        self.crabs_m = pond.crabs_m(0) if first_m is None else first_m
        self._centres_m = pond.centres_m
        self._rng = np.random.default_rng([pond.seed, 12])

    def next_night(self, pellets: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        """Move the crabs, after a night on which these pellets fell. With none, the feed was perfectly even."""
        habits = self.habits
        rng = self._rng
        size_m = self.pond.size_m
        count = len(self.crabs_m)
        self.night += 1
        if habits.new_patches_every and not self.night % habits.new_patches_every:
            self._centres_m = rng.uniform(0.1, 0.9, self._centres_m.shape) * size_m
        self._centres_m = turned_back_m(rng.normal(self._centres_m, habits.patch_walk_m), size_m)
        from_m = self.crabs_m if habits.walk_m else self.pond.scattered_m(rng, self._centres_m)
        moved_m = rng.normal(from_m, habits.walk_m or habits.stray_m)
        # Drawn whether or not any crab is lured, so that two ways of feeding meet the same luck.
        lots, lured_m = rng.random((2, count, 1)), self._by_feed_m(pellets, count)
        moved_m = np.where(lots[0] < habits.lured_share, lured_m, moved_m)
        self.crabs_m = np.where(lots[1] < habits.settled_share, self.crabs_m, turned_back_m(moved_m, size_m))
        return self.crabs_m

    def _by_feed_m(self, pellets: tuple[np.ndarray, np.ndarray] | None, count: int) -> np.ndarray:
        rng = np.random.default_rng([self.pond.seed, 13, self.night])
        if not pellets or not self.habits.lured_share:
            return rng.uniform(0, self.pond.size_m, (count, 2))
        places_m, kg = pellets
        crowds = np.unique(np.floor(places_m / _CROWD_M) @ [1, 1j], return_inverse=True)[1]
        odds = kg * (np.bincount(crowds, kg)[crowds] + 1e-12) ** (self.habits.lure_power - 1)
        return rng.normal(rng.choice(places_m, count, p=odds / odds.sum()), _LURE_M)
