"""Forms that have one label file for each picture, which names that picture: Pascal VOC and LabelMe."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.finder import PictureFinder
from trainer.data.formats.names import split_named_in
from trainer.data.formats.reading import DatasetReading, LabelEntry, files_by_every_path, pictures_in
from trainer.data.formats.split_lists import splits_in_lists


@dataclass(frozen=True)
class PictureLabels:
    """One parsed label file: the picture that it names, and how to add its labels to that picture's entry."""

    picture_name: str
    add_to: Callable[[DatasetReading, LabelEntry], None]
    holds_picture: bool = False


def read_per_picture(root: Path, files: list[Path], parse: Callable[[Path], PictureLabels]) -> DatasetReading:
    """Read the files. A list of a split's pictures comes before the folders' names."""

    def split_of(path: Path) -> str:
        return listed.get(path) or split_named_in(path.relative_to(root).parent)

    pictures = pictures_in(root, by_every_path=True)
    find = PictureFinder(pictures)
    listed = splits_in_lists(root, find)
    entries = {path: LabelEntry(path, split_of(path)) for path in pictures}
    reading = DatasetReading(entries=list(entries.values()))
    side_by_side = {path.parent for path in pictures} & {path.parent for path in files}
    sources = dict[Path, Path]()
    for path in files:
        split = split_of(next(iter(find.matches(path.stem, path)), path) if listed else path)
        with reading.noting_faults(split):
            labels = parse(path)
            picture = _picture(find, path, labels.picture_name)
            if picture and picture.parent != path.parent and {picture.parent, path.parent} <= side_by_side:
                picture = None  # a namesake from another video
            if picture is None and labels.holds_picture:
                raise CrabmapError(
                    Code.DATASET_INVALID,
                    f"{path} has its picture only as imageData; put {labels.picture_name or 'the picture'} beside it",
                )
            if picture is None:
                reading.warn(f"{path} has no picture", split)
            elif picture not in sources:
                sources[picture] = path
                entries[picture].split = entries[picture].split or split
                labels.add_to(reading, entries[picture])
            elif not sources[picture].samefile(path):
                raise CrabmapError(Code.DATASET_INVALID, f"{path} is a second label file for {picture}")
    reading.unlabelled = entries.keys() - sources.keys()

    # A file that is too damaged to show its form must not leave its picture looking empty.
    label_folders = {path.parent for path in files}
    for path in sorted(set(files_by_every_path(root, {files[0].suffix.lower()})) - set(files)):
        if path.parent in label_folders and reading.unlabelled.intersection(find.matches(path.stem, path)):
            reading.fault(f"{path} is empty or damaged, or is not in the form of the other label files", split_of(path))
    return reading


def _picture(find: PictureFinder, path: Path, stated_name: str) -> Path | None:
    """The name inside goes stale when files are renamed or moved, so the file's own name and place come first."""
    own = find.matches(path.stem, path)
    if len(own) == 1 and own[0].parent == path.parent:
        return own[0]
    if PureWindowsPath(stated_name).stem.casefold() == path.stem.casefold():
        return find(stated_name, path)
    return find(path.stem, path) or find(stated_name, path)
