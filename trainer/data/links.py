"""Symbolic links in a data set: pictures that several paths lead to, and links that lead nowhere."""

from collections import defaultdict
from pathlib import Path

from edge.media.images import IMAGE_SUFFIXES, walk_folders
from trainer.data.formats.names import split_named_in
from trainer.data.formats.reading import DatasetReading, LabelEntry

_DATA_SUFFIXES = IMAGE_SUFFIXES | {".txt", ".xml", ".json", ".yaml", ".csv"}
_DATA_FOLDERS = {"images", "jpegimages", "labels", "annotations"}


def drop_aliases(reading: DatasetReading) -> None:
    """Keep each picture once, under the path that gives it labels and a split.

    Paths that give it different splits or labels all stay, so that the check reports the leak or the duplicate.
    """
    real_folders = {folder: folder.resolve() for folder in {entry.path.parent for entry in reading.entries}}
    by_file = defaultdict(list)
    for entry in reading.entries:
        in_folder = real_folders[entry.path.parent] / entry.path.name
        by_file[in_folder.resolve() if in_folder.is_symlink() else in_folder].append(entry)
    dropped = set()
    for real, aliases in by_file.items():
        aliases.sort(key=lambda entry: (not entry.split, entry.path in reading.unlabelled, entry.path != real))
        kept = aliases[:1]
        for entry in aliases[1:]:
            if any(_adds_nothing(reading, entry, other) for other in kept):
                dropped.add(id(entry))
            else:
                kept.append(entry)
    reading.entries = [entry for entry in reading.entries if id(entry) not in dropped]


def _adds_nothing(reading: DatasetReading, entry: LabelEntry, other: LabelEntry) -> bool:
    boxes = [[(label.class_id, label.xyxy) for label in each.labels] for each in (entry, other)]
    same_labels = entry.path in reading.unlabelled or boxes[0] == boxes[1]
    return entry.path != other.path and entry.split in ("", other.split) and same_labels


def note_broken_links(reading: DatasetReading, root: Path) -> None:
    """A link to a disk that is not mounted would otherwise take its pictures or labels away unnoticed."""
    for folder in walk_folders(root):
        for link in (folder.path / name for name in folder.broken_links):
            within = link.relative_to(root)
            is_data = link.suffix.lower() in _DATA_SUFFIXES or _DATA_FOLDERS.intersection(map(str.lower, within.parts))
            report = reading.fault if is_data or split_named_in(Path(link.name)) else reading.warn
            report(f"{link} is a link to {link.readlink()}, which is missing or cannot be read", split_named_in(within))
