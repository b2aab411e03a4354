"""Validation splits by video. Neighbouring frames are so alike that a random split rewards learning by heart."""

import hashlib
from collections import Counter

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.domains import frame_number
from trainer.data.samples import Sample


def labelled_domains(samples: list[Sample]) -> Counter[str]:
    """Count the pictures with a box in each domain."""
    return Counter(sample.domain for sample in samples if sample.labels)


def split_validation(samples: list[Sample], share: float) -> tuple[list[Sample], list[Sample]]:
    """Split into training pictures, and whole validation videos with about `share` of the pictures.

    The same data splits the same way.
    """
    labelled = labelled_domains(samples)
    if len(labelled) < 2:
        return _split_off_end(samples, share)
    empty = Counter(sample.domain for sample in samples if sample.domain not in labelled)
    classes = {domain: set[int]() for domain in labelled}
    for sample in samples:
        classes.get(sample.domain, set()).update(label.class_id for label in sample.labels)
    chosen = _choose(labelled, share, classes)
    if not chosen:
        chosen = {min(labelled, key=lambda domain: (len(classes[domain]), labelled[domain], domain))}
    chosen |= _choose(empty, share, {})
    return [s for s in samples if s.domain not in chosen], [s for s in samples if s.domain in chosen]


def _choose(sizes: Counter[str], share: float, classes: dict[str, set[int]]) -> set[str]:
    """No class is left without a video to learn it from."""
    chosen = set[str]()
    size = 0
    wanted = share * sizes.total()
    videos_left = Counter(class_id for own in classes.values() for class_id in own)
    for domain in sorted(sizes, key=lambda domain: hashlib.sha256(domain.encode()).digest()):
        own = classes.get(domain, set())
        if size < wanted and size + sizes[domain] <= 1.5 * wanted and all(videos_left[each] > 1 for each in own):
            chosen.add(domain)
            videos_left.subtract(own)
            size += sizes[domain]
    return chosen


def _split_off_end(samples: list[Sample], share: float) -> tuple[list[Sample], list[Sample]]:
    """With one video, its end is the least like the rest."""
    domains = labelled_domains(samples)
    video = sorted((s for s in samples if s.domain in domains), key=lambda s: (frame_number(s.path), s.path))
    places = [index for index, sample in enumerate(video) if sample.labels]
    if len(places) < 2:
        raise CrabmapError(
            Code.DATASET_INVALID, f"training needs at least two pictures with a box, and found {len(places)}"
        )
    cut = places[-max(1, round(share * len(places)))]
    return video[:cut] + [sample for sample in samples if sample.domain not in domains], video[cut:]


def subsample(samples: list[Sample], most: int) -> list[Sample]:
    """Take at most `most` pictures, evenly spread. At least half have boxes, where there are enough."""
    if len(samples) <= most:
        return samples
    boxed = [s for s in samples if s.labels]
    empty = [s for s in samples if not s.labels]
    count = min(len(boxed), max(most // 2, round(most * len(boxed) / len(samples))))
    return _evenly_spaced(boxed, count) + _evenly_spaced(empty, most - count)


def _evenly_spaced(samples: list[Sample], count: int) -> list[Sample]:
    return [samples[index * len(samples) // count] for index in range(count)]
