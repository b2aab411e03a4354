"""The names of a YOLO data set's class numbers, which may differ from folder to folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.names import split_named_in
from trainer.data.formats.reading import DatasetReading, label_lines
from trainer.data.formats.yolo_settings import folders_above, read_settings

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_TRAINING_FOLDERS = ("labels", "labels/train", "train", "train/labels", "labels/训练集", "训练集", "训练集/labels")


@dataclass(frozen=True)
class _Names:
    path: Path
    by_number: dict[float, str]


class ClassNames:
    """The files that name a YOLO data set's classes. The nearest to a label file applies to it."""

    def __init__(self, reading: DatasetReading, root: Path, settings_file: Path | None, folders: set[Path]) -> None:
        """`folders` are those that have pictures or labels."""
        self._reading = reading
        self._root_names = _names_in([root, *folders_above(root)], settings_file)
        below = {each for folder in folders for each in (folder, *folder.parents)} - {root, *root.parents}
        if not self._root_names:  # where the root is one split, the names may lie only beside another's labels
            below |= {above / name for above in folders_above(root) for name in _TRAINING_FOLDERS}
        self._own = {folder: names for folder in sorted(below) if (names := _names_in([folder], folder / "data.yaml"))}
        if not self._root_names and not self._own:
            self._root_names = [_Names(root, {0: "crab"})]
        for name in (self._root_names or next(iter(self._own.values())))[0].by_number.values():
            reading.class_id(name)
        self._ids = dict[tuple[Path, Path, float], int]()

    def class_id(self, number: float, label_file: Path, picture: Path, where: str) -> int:
        key = (label_file.parent, picture.parent, number)
        if key not in self._ids:
            self._ids[key] = self._reading.class_id(self._name(number, [*label_file.parents, *picture.parents], where))
        return self._ids[key]

    def _name(self, number: float, folders: list[Path], where: str) -> str:
        sources = next((self._own[folder] for folder in folders if folder in self._own), self._root_names)
        if not sources:  # val shares the names that lie beside train's labels
            unsplit = set(map(_without_splits, folders))
            sources = [
                names for folder, own in self._own.items() if _without_splits(folder) in unsplit for names in own
            ]
        if all(source.path.name in NAME_FILES for source in sources):
            # Training tools read only the YAML file and labelling tools only their own, so either may be the true one.
            sources = [*sources, *(names for names in self._root_names if names.path.name not in NAME_FILES)]
        named = [(name, source.path) for source in sources if (name := source.by_number.get(number))]
        if not named:
            raise CrabmapError(
                Code.DATASET_INVALID,
                f"{where} has class {number:g}, which has no name; list it in data.yaml or classes.txt",
            )
        name, path = named[0]
        for other_name, other_path in named:
            if other_name.casefold() != name.casefold():
                raise CrabmapError(
                    Code.DATASET_INVALID,
                    f"{where} has class {number:g}, which is {name} in {path} but {other_name} in {other_path}; "
                    "make them agree",
                )
        return name


def _without_splits(folder: Path) -> tuple[str, ...]:
    return tuple("" if split_named_in(Path(part)) else part for part in folder.parts)


def _names_in(folders: list[Path], settings_file: Path | None) -> list[_Names]:
    """Return the names in the YAML file, and those in the first list of names in these folders."""
    found = [_yaml_names(settings_file)] if settings_file and settings_file.is_file() else []
    if path := next((folder / name for folder in folders for name in NAME_FILES if (folder / name).is_file()), None):
        found.append(_Names(path, dict(enumerate(label_lines(path)))))
    return [names for names in found if names.by_number]


def _yaml_names(path: Path) -> _Names:
    names = read_settings(path).get("names") or []
    try:
        if not isinstance(names, dict):  # YAML knows no full-width comma
            listed = [names] if isinstance(names, str) else names
            names = dict(enumerate(name for each in listed for name in re.split("[，、]", each)))
        return _Names(path, {int(number): name.strip() for number, name in names.items()})
    except (ValueError, AttributeError, TypeError) as error:
        raise CrabmapError(
            Code.DATASET_INVALID, f"the names in {path} must be a list, or map class numbers to names"
        ) from error
