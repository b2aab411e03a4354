"""Looking a data set over: its labels, its duplicates, and leaks between its splits."""

from collections import Counter

import numpy as np

from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from trainer.data.dataset import Dataset
from trainer.data.domains import UNKNOWN
from trainer.data.duplicates import digest, file_signature, near_duplicates
from trainer.data.formats.reading import LabelProblem
from trainer.data.samples import Sample


def describe(dataset: Dataset) -> list[str]:
    lines = [f"{dataset.path}: {dataset.form}"]
    for split, samples in dataset.splits.items():
        counts = Counter(dataset.classes[label.class_id] for sample in samples for label in sample.labels)
        boxes = ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"
        origin = "; model-labelled" if any(sample.model_labelled for sample in samples) else ""
        videos = len({sample.domain for sample in samples} - {UNKNOWN}) or "unknown"
        lines.append(
            f"  {split or 'no split'}: pictures {len(samples)} ({sum(not sample.labels for sample in samples)} empty); "
            f"videos {videos}; boxes {boxes}{origin}"
        )
    return lines


def shared_videos(dataset: Dataset) -> list[LabelProblem]:
    trained = {sample.domain for split in ("train", "") for sample in dataset.splits.get(split, [])} - {UNKNOWN}
    return [
        LabelProblem(f"leak: the video {domain} is in both train and {split}", True)
        for split in ("val", "test")
        for domain in sorted(trained & {sample.domain for sample in dataset.splits.get(split, [])})
    ]


def check(dataset: Dataset, progress: Progress = silent) -> list[LabelProblem]:
    """List a data set's problems, with the faults first."""
    problems = [*dataset.problems, *shared_videos(dataset)]
    # Training pictures come first, since each duplicate is reported against an earlier picture.
    everything = [
        (split or "train", sample)
        for split in sorted(dataset.splits, key=lambda name: name not in ("", "train"))
        for sample in dataset.splits[split]
    ]
    readable: list[tuple[str, Sample]] = []
    signatures = []
    firsts = dict[str, int]()
    identical = {}
    for count, (split, sample) in enumerate(everything, 1):
        try:
            signatures.append(file_signature(sample.path))
        except CrabmapError as error:
            problems.append(LabelProblem(str(error), True))
            continue
        first = firsts.setdefault(digest(sample.path), len(readable))
        if first != len(readable):
            identical[len(readable)] = first
        readable.append((split, sample))
        progress("Checking", count / len(everything))

    table = np.array(signatures)
    trained = sum(split == "train" for split, _ in readable)
    alike = dict(near_duplicates(table)) | {
        trained + a: b for a, b in near_duplicates(table[trained:], table[:trained])
    }
    for later, earlier in sorted((alike | identical).items()):
        split, sample = readable[later]
        other_split, other = readable[earlier]
        how = "is the same as" if later in identical else "is nearly the same as"
        if split != other_split:
            problems.append(LabelProblem(f"leak: {sample.path} in {split} {how} {other.path} in {other_split}", True))
        else:
            problems.append(LabelProblem(f"duplicate: {sample.path} {how} {other.path}", False))
    if any(sample.domain == UNKNOWN for _, sample in readable):
        problems.append(LabelProblem("some file names do not tell their video; list them in a domains.csv", False))
    if not any(sample.labels for _, sample in everything):
        problems.append(LabelProblem(f"{dataset.path} has no boxes in YOLO, COCO, Pascal VOC or LabelMe form", True))
    return sorted(problems, key=lambda problem: not problem.fatal)
