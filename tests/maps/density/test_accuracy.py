"""The map against the simulator's truth, from the store onwards."""

from itertools import cycle, product

import numpy as np
from scipy.ndimage import gaussian_filter

from crabmap import read_map
from pondsim import strips
from tests.support.farm import CRABS, LANES_M, SIZE_M, cell_of, efforts, name_pond, standard_pond, surveyed
from tests.support.stores import store

HALF_M = LANES_M[: len(LANES_M) // 2]
COVERAGES = {
    "full": lambda pond: [efforts(pond)],
    "partial": lambda pond: [efforts(pond, HALF_M)],
    # The very same crabs twice, and in half of the pond three times.
    "repeated": lambda pond: [efforts(pond), efforts(pond, trip=1), efforts(pond, HALF_M, trip=2)],
    "two cameras": lambda pond: [efforts(pond, aside_m=0.3) + efforts(pond, camera="starboard", aside_m=-0.3)],
}


def test_the_total_and_its_interval(tmp_path, full, figure):
    results = {}
    for seed, (kind, coverage) in zip(range(204 if full else 12), cycle(product(CRABS, COVERAGES))):
        pond, db = standard_pond(kind, seed), tmp_path / f"{seed}.db"
        name_pond(db, pond)
        for trip in COVERAGES[coverage](pond):
            store(db, trip)
        found = read_map(db)
        truth, total = found.cells.surveyed[cell_of(found, pond.lat_lon(pond.crabs_m(0)))].sum(), found.total
        for group in ("all", kind, coverage):
            result = total.estimate / truth - 1, total.low < truth < total.high, found.cells.hot.any()
            results.setdefault(group, []).append(result)
        db.unlink()
    means = {group: np.mean(rows, axis=0) for group, rows in results.items()}
    for group, (error, held, hot) in means.items():
        figure(f"{group}, {len(results[group])} ponds: error {error:+.1%}, {held:.1%} held, {hot:.1%} with a hot spot")
    error, held, _ = means["all"]
    assert abs(error) < (0.03 if full else 0.06)
    assert 0.9 <= held <= 0.98 if full else held >= 0.75
    assert means["even"][2] <= 0.05
    assert means["clustered"][2] >= 0.75


def test_the_standard_clustered_pond(tmp_path, full, figure):
    points_m, rows = np.indices(SIZE_M.astype(int)).reshape(2, -1).T + 0.5, []
    for seed in range(300, 340 if full else 302):
        pond = standard_pond("clustered", seed)
        found, truth = read_map(surveyed(tmp_path / f"{seed}.db", pond)), pond.density_per_m2(points_m)
        cells, under = found.cells, cell_of(found, pond.lat_lon(points_m))

        seen = strips.survey(pond, LANES_M, 0)
        where = (*((seen.starts_m + seen.ends_m) / 2).T, [np.arange(side + 1) for side in SIZE_M])
        crabs, areas_m2 = (np.histogram2d(*where, weights=each)[0] for each in (seen.crabs, seen.areas_m2))
        kernels = [(gaussian_filter(crabs, m) / gaussian_filter(areas_m2, m)).ravel() for m in (4, 5, 6, 7)]
        mapped = np.nan_to_num(cells.density_per_m2[under], nan=found.density_per_m2)  # a far corner may be unsurveyed
        flat, *errors = (np.sqrt(np.mean((each - truth) ** 2)) for each in (found.density_per_m2, mapped, *kernels))
        held = (cells.low_per_m2[under] < truth) & (truth < cells.high_per_m2[under])
        rows.append((held.mean(), *(1 - np.array(errors) / flat)))
    held, gain, *kernel_gains = np.mean(rows, axis=0)
    figure(
        f"RMS error {gain:.1%} below a flat map's, the best kernel's {max(kernel_gains):.1%}; {held:.1%} of cells held"
    )
    assert gain >= (0.6 if full else 0.5)
    assert held >= 0.9


def test_a_change_is_marked_only_where_it_exceeds_the_noise(tmp_path, full, figure):
    marked = {"the same patches": [], "patches that moved": []}
    for seed in range(400, 430 if full else 401):
        pond = standard_pond("clustered", seed)
        db = surveyed(tmp_path / f"{seed}.db", pond)
        store(db, efforts(pond, day=1, aside_m=1.5))  # other crabs of the same patches
        store(db, efforts(standard_pond("clustered", seed + 100), day=2))
        for day, results in zip(("2026-06-02", "2026-06-03"), marked.values(), strict=True):
            change = read_map(db, first_day=day, last_day=day, compare="2026-06-01", trend=False).change
            results.append((change.marks.any(), change.direction != 0))
    quiet, moved = (np.mean(results, axis=0) for results in marked.values())
    for name, (cells, total) in zip(marked, (quiet, moved), strict=True):
        figure(f"{name}: cells marked in {cells:.0%} of ponds, and the unchanged total in {total:.0%}")
    assert quiet[0] <= 0.1
    assert moved[0] >= 0.9
    assert (quiet[1] + moved[1]) / 2 <= 0.12
