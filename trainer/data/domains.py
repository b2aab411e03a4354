"""Which video each picture came from: by `domains.csv`, or else by its name."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PureWindowsPath

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import write_csv
from crabcore.text import spreadsheet_text
from trainer.data.domains_csv import read_rows
from trainer.data.formats.names import CHINESE_SPLIT, plain_name, plain_path, without_picture_suffix

FILE_NAME = "domains.csv"
UNKNOWN = "(unknown)"
_ANY_CASE = "".join(f"[{letter}{letter.upper()}]" for letter in FILE_NAME)
_DEPTH = 4
# What Label Studio, `prelabel` and Roboflow add to a name.
_ADDED = re.compile(
    r"^(?:[0-9a-f]{8}(?:-|__)(?=rank\d+_|.*-[0-9a-f]{6}_frame))?(?:rank\d+_)?|_[a-z]+\.rf\.[0-9a-z]+$", re.IGNORECASE
)
_NUMBERED = re.compile(r"(.*?)[\s_.-]*(?:(?<![a-z])(?:frame|img|image|f)[\s_-]*)?\(?(\d+)\)?", re.IGNORECASE)
_GENERIC = {"", "dsc", "pic", "picture", "photo", "train", "val", "test"}
_GENERIC |= {"训练", "训练集", "验证", "验证集", "测试", "测试集"}
_LAYOUT = re.compile(
    rf"(jpeg)?images|图[片像]|obj_\w+_data|(train|val|valid|test|({CHINESE_SPLIT})集?)\d*", re.IGNORECASE
)


def own_stem(path: Path) -> str:
    return _ADDED.sub("", path.stem)


def frame_number(path: Path) -> int:
    numbered = _NUMBERED.fullmatch(own_stem(path))
    return int(numbered[2]) if numbered else 0


def find_domains(root: Path, paths: list[Path], warn: Callable[[str], None] = lambda message: None) -> list[str]:
    """Return each picture's domain, or `UNKNOWN` where nothing tells."""
    listed = _listed_domains(root, paths, warn)
    repeats = len({own_stem(path) for path in paths}) < 0.9 * len(paths)
    guesses = [_guess(root, path, repeats) for path in paths]
    # Names that are all different, such as hashes, say nothing either.
    if sum(count == 1 for count in Counter(guesses).values()) > 0.8 * len(paths) > 20:
        guesses = [UNKNOWN] * len(paths)
    return [domain or guess for domain, guess in zip(listed, guesses, strict=True)]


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


def _listed_domains(root: Path, paths: list[Path], warn: Callable[[str], None]) -> list[str]:
    """Return each picture's domain in `domains.csv`, or an empty name."""
    tables = (path for folder in (root, *root.parents[:2]) for path in sorted(folder.glob(_ANY_CASE)) if path.is_file())
    if not (path := next(tables, None)):
        return [""] * len(paths)
    table = _table(path, read_rows(path))
    domains = [next((table[name] for name in _names_of(picture) if name in table), "") for picture in paths]
    if unlisted := [picture for picture, domain in zip(paths, domains, strict=True) if not domain]:
        warn(f"pictures with no domain in {path} go by their names: {len(unlisted)}, such as {unlisted[0]}")
    return domains


def _names_of(path: Path) -> Iterator[str]:
    """Yield the names that a picture may be listed by, with the most telling first."""
    for depth in range(_DEPTH, 0, -1):
        tail = plain_name("/".join(path.parts[-depth:]))
        yield tail
        if depth > 1:
            yield without_picture_suffix(tail)
    yield plain_name(path.stem)
    yield plain_name(own_stem(path))


def _table(path: Path, rows: list[tuple[str, str]]) -> dict[str, str]:
    table: dict[str, str] = {}
    spellings: dict[str, str] = {}
    by_shorter_name = defaultdict(set)
    for name, domain in rows:
        file = PureWindowsPath(plain_path(name.removeprefix("'")))
        spelling = " ".join(unicodedata.normalize("NFKC", domain).casefold().split())
        domain = spellings.setdefault(spelling, domain.removeprefix("'"))
        if domain and table.setdefault(file.as_posix(), domain) != domain:
            raise CrabmapError(Code.DATASET_INVALID, f"{path} gives {name} two domains")
        # The path may start on another computer, and a tool may have changed the suffix.
        tails = ["/".join(file.parts[-depth:]) for depth in range(2, _DEPTH + 1)]
        for shorter in (*tails, own_stem(Path(file.name))):
            by_shorter_name[shorter].add(domain)
    return {name: min(domains) for name, domains in by_shorter_name.items() if len(domains) == 1} | table
