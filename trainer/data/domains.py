"""Which video each picture came from: by `domains.csv`, or else by its name."""

import csv
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import write_csv
from crabcore.text import spreadsheet_text
from trainer.data.formats.reading import label_lines

FILE_NAME = "domains.csv"
UNKNOWN = "(unknown)"
# What Label Studio, `prelabel` and Roboflow add to a name.
_ADDED = re.compile(
    r"^(?:[0-9a-f]{8}(?:-|__)(?=rank\d+_|.*-[0-9a-f]{6}_frame))?(?:rank\d+_)?|_[a-z]+\.rf\.[0-9a-z]+$", re.IGNORECASE
)
_NUMBERED = re.compile(r"(.*?)[\s_.-]*(?:(?<![a-z])(?:frame|img|image|f)[\s_-]*)?\(?(\d+)\)?", re.IGNORECASE)
_GENERIC = {"", "dsc", "pic", "picture", "photo", "train", "val", "test"}
_LAYOUT = re.compile(r"(jpeg)?images|obj_\w+_data|(train|val|valid|test)\d*", re.IGNORECASE)


def own_stem(path: Path) -> str:
    return _ADDED.sub("", path.stem)


def frame_number(path: Path) -> int:
    numbered = _NUMBERED.fullmatch(own_stem(path))
    return int(numbered[2]) if numbered else 0


def find_domains(root: Path, paths: list[Path]) -> list[str]:
    """Return each picture's domain, or `UNKNOWN` where nothing tells."""
    tables = [folder / FILE_NAME for folder in (root, *root.parents[:2]) if (folder / FILE_NAME).is_file()]
    table = _read_table(tables[0]) if tables else {}
    repeats = len({own_stem(path) for path in paths}) < 0.9 * len(paths)
    guesses = [_guess(root, path, repeats) for path in paths]
    # Names that are all different, such as hashes, say nothing either.
    if sum(count == 1 for count in Counter(guesses).values()) > 0.8 * len(paths) > 20:
        guesses = [UNKNOWN] * len(paths)
    return [_look_up(table, path) or guess for path, guess in zip(paths, guesses, strict=True)]


def write_domains(folder: Path, domains: Mapping[str, str]) -> None:
    write_csv(
        folder / FILE_NAME, ["file", "domain"], [[spreadsheet_text(cell) for cell in row] for row in domains.items()]
    )


def _guess(root: Path, path: Path, names_repeat: bool) -> str:
    numbered = _NUMBERED.fullmatch(own_stem(path))
    prefix = numbered[1] if numbered else own_stem(path)
    if prefix.lower() not in _GENERIC:
        return prefix
    # Where numbering starts again in each folder, a folder is a video.
    folders = [part for part in path.relative_to(root).parent.parts if not _LAYOUT.fullmatch(part)]
    return "/".join(folders) if names_repeat and folders else UNKNOWN


def _look_up(table: dict[str, str], path: Path) -> str | None:
    tails = ["/".join(path.parts[-depth:]) for depth in (4, 3, 2, 1)]
    for name in [*tails, own_stem(path)]:
        if name.casefold() in table:
            return table[name.casefold()]
    return None


def _read_table(path: Path) -> dict[str, str]:
    lines = label_lines(path)
    for start, line in enumerate(lines):
        for separator in ",;\t|":
            header = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator))]
            if {"file", "domain"} <= set(header):
                rows = csv.DictReader(
                    lines[start + 1 :], header, restval="", delimiter=separator, skipinitialspace=True
                )
                return _table(path, [(row["file"].strip(), row["domain"].strip()) for row in rows])
    raise CrabmapError(Code.DATASET_INVALID, f"{path} needs a header row with the columns file and domain")


def _table(path: Path, rows: list[tuple[str, str]]) -> dict[str, str]:
    table: dict[str, str] = {}
    spellings: dict[str, str] = {}
    stems = Counter(own_stem(Path(PureWindowsPath(name).name)).casefold() for name, _ in rows)
    for name, domain in rows:
        if name and domain:
            file = PureWindowsPath(name.removeprefix("'").casefold())
            domain = spellings.setdefault(domain.casefold(), domain.removeprefix("'"))
            if table.setdefault(file.as_posix(), domain) != domain:
                raise CrabmapError(Code.DATASET_INVALID, f"{path} gives {name} two domains")
            stem = own_stem(Path(file.name))
            if stems[stem] == 1:
                table.setdefault(stem, domain)
    return table
