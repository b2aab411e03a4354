import cv2
import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

from edge.enhance import Enhancement
from edge.media.images import read_image
from tests.support.datasets import shots
from trainer.research.study.nmss import as_row, nmss, principal_components

CASTS = {"green": (0.5, 1, 0.4), "blue": (1, 0.7, 0.4), "brown": (0.5, 0.7, 1)}


def score(pictures, domains, components=2):
    return nmss(principal_components(np.array(list(map(as_row, pictures))), components), domains)


def in_three_waters(pictures):
    domains = [list(CASTS)[number % 3] for number in range(len(pictures))]
    return [(bgr * CASTS[domain]).astype(np.uint8) for bgr, domain in zip(pictures, domains, strict=True)], domains


@pytest.mark.parametrize("components", [1, 2, 5, 10])
def test_it_agrees_with_scikit_learn_and_with_the_papers_formula(components):
    pictures, domains = in_three_waters([shot.bgr for shot in shots(3, 5)])
    domains[0] = "alone"
    rows = np.array([cv2.resize(bgr, (256, 256), interpolation=cv2.INTER_AREA).ravel() for bgr in pictures])
    places = PCA(components, svd_solver="full").fit_transform(rows.astype(float))
    assert score(pictures, domains, components) == pytest.approx(-silhouette_samples(places, domains).mean(), abs=1e-9)

    names, total = np.array(domains), 0
    for index in range(1, len(names)):  # the one that is alone counts as 0
        distances, own = np.linalg.norm(places - places[index], axis=1), names == names[index]
        within = distances[own].sum() / (own.sum() - 1)
        nearest = min(distances[names == other].mean() for other in set(names[~own]))
        total += (nearest - within) / max(within, nearest)
    assert score(pictures, domains, components) == pytest.approx(-total / len(names), abs=1e-9)


def test_it_rises_when_a_known_cast_is_removed(data, figure):
    clean = [read_image(path) for path in sorted((data / "pairs" / "reference").iterdir())]
    clean = [Enhancement.named("grey-world").build()(bgr) for bgr in clean]
    cast, domains = in_three_waters(clean)
    undone = [(bgr / CASTS[domain]).astype(np.uint8) for bgr, domain in zip(cast, domains, strict=True)]
    balanced = list(map(Enhancement.named("grey-world").build(), cast))
    before, *after = (score(pictures, domains) for pictures in (cast, undone, balanced))
    figure(f"NMSS {before:.3f} under three casts, {after[0]:.3f} with them undone, {after[1]:.3f} after grey-world")
    assert min(after) > before + 0.1
    assert after[0] == pytest.approx(score(clean, domains), abs=0.01)


@pytest.mark.parametrize("domains", [["a"] * 4, list("abcd")])
def test_it_has_no_value_where_domains_cannot_be_compared(domains):
    assert np.isnan(nmss(np.eye(4), domains))
