"""The names of a YOLO data set's class numbers, which may differ from folder to folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.labelme import NOT_ANIMALS
from trainer.data.formats.names import split_named_in
from trainer.data.formats.reading import DatasetReading, label_lines
from trainer.data.formats.yolo_settings import folders_above, names_in, read_settings, settings_file_in

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_LIKE_NAME_FILE = re.compile(
    r"(?:(?:predefined_)?class(?:es)?|class_?names|labels?|label_(?:list|names)|names|类别|标签)(?:\.txt)+|.*\.names",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(\d+)[\s:：.、,，]+(\D.*)")
_SEPARATOR = re.compile("[,，、]")
_QUOTES = " ‘’“”"  # noqa: RUF001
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
        self._own = {
            folder: names for folder in sorted(below) if (names := _names_in([folder], settings_file_in(folder)))
        }
        if not self._root_names and not self._own:  # before every box is taken for a crab, try other names of files
            self._root_names = _names_like([root, *folders_above(root)])
            self._own = {folder: names for folder in sorted(below) if (names := _names_like([folder]))}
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
        found.append(_listed_names(path))
    return [names for names in found if names.by_number]


def _names_like(folders: list[Path]) -> list[_Names]:
    """Return the first list of names that is called something like `labels.txt`, and holds no boxes."""
    paths = [path for folder in folders for path in sorted(folder.glob("*")) if _LIKE_NAME_FILE.fullmatch(path.name)]
    found = [_listed_names(path) for path in paths if path.is_file()]
    return [
        names
        for names in found
        if names.by_number and not any(re.search(r"\d[.,]\d|\d \d", name) for name in names.by_number.values())
    ][:1]


def _listed_names(path: Path) -> _Names:
    """The names have a line each, perhaps after their numbers, or are all on one line."""
    lines = label_lines(path)
    if path.name not in NAME_FILES:  # LabelMe starts its labels.txt with two that no export numbers
        lines = [line for line in lines if line not in NOT_ANIMALS]
    numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    if len(numbered) == len(lines) and "0" in (match[1] for match in numbered):
        return _Names(path, {int(match[1]): match[2] for match in numbered})
    names = _SEPARATOR.split(lines[0]) if len(lines) == 1 else lines
    return _Names(path, {number: name.strip() for number, name in enumerate(names) if name.strip()})


def _yaml_names(path: Path) -> _Names:
    names = names_in(read_settings(path))
    try:
        if isinstance(names, str):
            names = _SEPARATOR.split(names)
        if not isinstance(names, dict):  # YAML knows no full-width comma
            names = dict(enumerate(name for each in names for name in re.split("[，、]", each)))
        return _Names(path, {int(number): name.strip().strip(_QUOTES) for number, name in names.items()})
    except (ValueError, AttributeError, TypeError) as error:
        raise CrabmapError(
            Code.DATASET_INVALID, f"the names in {path} must be a list, or map class numbers to names"
        ) from error
