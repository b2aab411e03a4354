"""A YOLO data set's YAML file, and the splits that it lists."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from crabcore.codes import Code
from crabcore.decoding import decode_text
from crabcore.errors import CrabmapError
from trainer.data.formats.finder import PictureFinder
from trainer.data.formats.names import SPLIT_WORDS, split_named_in
from trainer.data.formats.reading import DatasetReading, label_lines, label_text, pictures_in

Settings = dict[str, Any]
_SPLITS = ("train", "test", "val")
"""A picture that is listed twice takes the later one."""
_TYPED_COLON = re.compile(r"^([ \t]*\w+)(?:：|:(?=[^\s\\/]))", re.MULTILINE)
"""Full-width, or with no space after it."""
_NAME_KEY = re.compile(r"^(?:(?:names|classes|class_names|类别) *[:：]|name: *\[)", re.MULTILINE | re.IGNORECASE)


def folders_above(root: Path) -> list[Path]:
    """A folder that holds only the pictures, or one split, has the class names above it."""
    return list(root.parents[:2]) if root.name.lower() == "images" or split_named_in(Path(root.name)) else []


def find_settings_file(root: Path, pictures: list[Path]) -> Path | None:
    """Return the YAML file in the root or above a split, or else the only one in a folder just below."""
    if found := next(filter(None, map(settings_file_in, [root, *folders_above(root)])), None):
        return found
    # An archive is often unpacked into a folder of its own, and settings are often kept in one.
    folders = sorted({path.parent for path in root.glob("[!.]*/*.y*ml")})
    below = [path for path in map(settings_file_in, folders) if path and names_in(read_settings(path))]
    if len(below) == 1 and len({picture.is_relative_to(below[0].parent) for picture in pictures}) == 1:
        return below[0]
    return None


def settings_file_in(folder: Path) -> Path | None:
    files = sorted(folder.glob("[!.]*.y*ml"), key=lambda path: (not path.stem.startswith("data"), path))
    files = [path for path in files if path.is_file()]
    # Other programs' YAML files need not be readable.
    likely = (
        path for path in files if path.stem.startswith("data") or _NAME_KEY.search(decode_text(path.read_bytes()))
    )
    with_names = (path for path in likely if names_in(read_settings(path)))
    return next(with_names, None) or next((path for path in files if path.stem.startswith("data")), None)


def holds_all(folder: Path, root: Path, pictures: list[Path]) -> bool:
    """Whether a YAML file in this folder speaks for the whole data set."""
    return folder == root or (folder.parent == root and all(picture.is_relative_to(folder) for picture in pictures))


def names_in(settings: Settings) -> Any:
    """Return the class names as they were written. Training runs keep class numbers under `classes`."""
    others = (settings.get(key) for key in ("classes", "class_names", "name", "类别"))
    lists = (each for each in others if isinstance(each, list) and not all(str(name).isdecimal() for name in each))
    return settings.get("names") or next(lists, [])


def read_settings(path: Path) -> Settings:
    text = _TYPED_COLON.sub(r"\1: ", label_text(path))
    try:
        settings = yaml.load(text, yaml.BaseLoader)  # all as text, so that a class "no" is not False
    except (yaml.YAMLError, RecursionError) as error:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    for split in _SPLITS:  # YAML would keep only the last
        if len(re.findall(rf"^{split} *:", text, re.MULTILINE | re.IGNORECASE)) > 1:
            raise CrabmapError(Code.DATASET_INVALID, f"{path} has the key {split} twice; correct one")
    return {key.lower(): value for key, value in settings.items()} if isinstance(settings, dict) else {}


def listed_splits(
    reading: DatasetReading, path: Path, pictures: list[Path], is_labelled: Callable[[Path], bool]
) -> dict[Path, str]:
    """Return the split of each picture that the YAML file lists, or nothing if it lists none.

    Where a split's key or path is mistyped or absent, labelled folders that bear the split's name stand in for it.
    """
    root = path.parent
    places, missing = _listed_places(reading, path)
    # Some files list the training pictures for val too, which is no split at all.
    unsplit = set(places["val"]) & set(places["train"])
    find = PictureFinder(pictures)
    splits = dict[Path, str]()
    for split in _SPLITS:
        places[split] = [place for place in places[split] if split == "train" or place not in places["train"]]
        for place in places[split]:
            splits |= dict.fromkeys(_pictures_at(place, find), split)
    if not splits and not any(missing.values()):
        return {}

    unlisted = [picture for picture in pictures if picture not in splits]
    for split in _SPLITS:
        if missing[split] or not places[split]:
            named = [picture for picture in unlisted if split_named_in(picture.relative_to(root).parent) == split]
            labelled_folders = {picture.parent for picture in named if is_labelled(picture)}
            if named := [picture for picture in named if picture.parent in labelled_folders]:
                splits |= dict.fromkeys(named, split)
                cause = f"lists {missing[split][0]}, which is missing" if missing[split] else f"lists no {split} split"
                reading.warn(f"{path} {cause}, so {named[0].parent} is taken for {split}")
                missing[split] = []
    left_out = [picture for picture in unlisted if picture not in splits and is_labelled(picture)]
    if missing["train"]:
        raise CrabmapError(
            Code.DATASET_INVALID, f"{path} lists {missing['train'][0]} for training, which is not in that folder"
        )
    for split in ("val", "test"):
        if missing[split] and left_out:
            message = f"{path} lists {missing[split][0]} for {split}, which is missing; is {left_out[0].parent} meant?"
            reading.fault(message, split)
        elif missing[split] and split == "val":  # Roboflow lists a test split even where there is none
            reading.warn(f"{path} lists {missing[split][0]} for val, which is missing")
    if left_out:
        reading.warn(
            f"labelled pictures that {path} does not list are left out: {len(left_out)}, such as {left_out[0]}"
        )
    if unsplit and "val" not in splits.values():
        return {picture: "" if split == "train" else split for picture, split in splits.items()}
    return splits


def _listed_places(reading: DatasetReading, path: Path) -> tuple[dict[str, list[Path]], dict[str, list[str]]]:
    """Return each split's folders and text files of pictures, and the names that lead to none."""
    settings = read_settings(path)
    places = {split: list[Path]() for split in _SPLITS}
    missing = {split: list[str]() for split in _SPLITS}
    for split in _SPLITS:
        key = split if settings.get(split) else next((key for key in settings if _split_meant(key) == split), split)
        listed = settings.get(key) or []
        listed = [] if isinstance(listed, dict) else listed  # some other program's settings
        for name in map(str, [listed] if isinstance(listed, str) else listed):
            place = _place(path.parent, str(settings.get("path", "")), name)
            # A mistyped `vall/images` shortens to `images`, which holds the training pictures too.
            if place and (split == "train" or not any(place in other.parents for other in places["train"])):
                places[split].append(place)
            elif key == split and name not in ("null", "~"):
                missing[split].append(name)
        if key != split and places[split]:
            reading.warn(f"{path} has the key {key}, which is taken for {split}")
    return places, missing


def _split_meant(key: str) -> str:
    """Return the split that a key such as `valid`, `vall` or `验证集` stands for."""
    close = get_close_matches(key, SPLIT_WORDS, 1, cutoff=0.66)
    return SPLIT_WORDS[close[0]] if close and key.isalpha() else ""


def _place(root: Path, base: str, name: str) -> Path | None:
    """The path may start on another computer, or with Roboflow's "../"."""
    parts = PureWindowsPath(base, name).parts
    places = [root.joinpath(*parts[start:]) for start in range(len(parts)) if parts[start] not in ("..", "\\")]
    return next((place for place in places if place.exists()), None if parts else root)


def _pictures_at(place: Path, find: PictureFinder) -> list[Path]:
    if place.is_dir():
        return pictures_in(place, by_every_path=True)
    pictures = []
    for line in label_lines(place):
        if (picture := find(line, place)) is None:
            raise CrabmapError(Code.DATASET_INVALID, f"{place} lists {line}, which is missing")
        pictures.append(picture)
    return pictures
