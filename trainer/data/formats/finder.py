"""Finding the picture that a label file means."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path, PureWindowsPath

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.names import before_upload, plain_name, plain_path, split_named_in

_Key = Callable[[Path], Sequence[str]]


class _Candidates:
    """Pictures that a name could mean. Each way to divide them is worked out once, so a look-up never scans them."""

    def __init__(self) -> None:
        self.paths: list[Path] = []
        self._divisions: dict[tuple[_Key, int], dict[str, _Candidates]] = {}

    def closest(self, key: _Key, wanted: Sequence[str], depth: int = 0) -> "_Candidates":
        """Return those whose key shares the longest start with `wanted`."""
        if len(self.paths) < 2 or depth == len(wanted):
            return self
        if (key, depth) not in self._divisions:
            division = self._divisions[key, depth] = defaultdict(_Candidates)
            for path in self.paths:
                for part in key(path)[depth : depth + 1]:
                    division[part].paths.append(path)
        closer = self._divisions[key, depth].get(wanted[depth])
        return closer.closest(key, wanted, depth + 1) if closer else self


class PictureFinder:
    """An index of pictures that finds the one a label file means, even by a URL or a path on another computer."""

    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths
        self._by_stem = _by_stem(paths, str.casefold)

    @cached_property
    def _by_plain_stem(self) -> dict[str, _Candidates]:
        return _by_stem(self._paths, plain_name)

    def __call__(self, name: str, named_in: Path) -> Path | None:
        """`name` may lack its suffix."""
        best = self.matches(name, named_in)
        if len(best) > 1 and (rival := next((path for path in best if not path.samefile(best[0])), None)):
            raise CrabmapError(Code.DATASET_INVALID, f"{named_in} could mean either {best[0]} or {rival}; rename one")
        return best[0] if best else None

    def matches(self, name: str, named_in: Path) -> list[Path]:
        """Return the pictures that fit equally well."""
        wanted = PureWindowsPath(name.casefold())
        found = self._by_stem.get(wanted.name) or self._by_stem.get(_stem(wanted))
        if not found:
            wanted = PureWindowsPath(plain_path(name))
            stems = [wanted.name, _stem(wanted), before_upload(wanted.name), before_upload(_stem(wanted))]
            found = next(filter(None, map(self._by_plain_stem.get, stems)), None)
        if not found or len(found.paths) == 1:
            return found.paths if found else []
        return (
            found.closest(_plain_folders, [plain_name(part) for part in wanted.parts[-2::-1]])
            .closest(_parts, named_in.parts)
            .closest(_split, [_split_named_in(named_in)])
            .closest(_folders, _folders(named_in))
            .closest(_suffix, [wanted.suffix])
            .closest(_plain_folders, [plain_name(named_in.stem)])
            .paths
        )


def _stem(path: PureWindowsPath) -> str:
    """The .2 of `pond.2` is part of its name."""
    return path.name if path.suffix[1:].isdecimal() else path.stem


def _by_stem(paths: Iterable[Path], spelling: Callable[[str], str]) -> dict[str, _Candidates]:
    index = defaultdict[str, _Candidates](_Candidates)
    for path in paths:
        index[spelling(path.stem)].paths.append(path)
    return index


_split_named_in = lru_cache(maxsize=4096)(split_named_in)
_plain_name = lru_cache(maxsize=4096)(plain_name)


def _parts(path: Path) -> Sequence[str]:
    return path.parts


def _folders(path: Path) -> Sequence[str]:
    """From the nearest upwards."""
    return path.parts[-2::-1]


def _plain_folders(path: Path) -> Sequence[str]:
    return [_plain_name(part) for part in _folders(path)]


def _split(path: Path) -> Sequence[str]:
    return [_split_named_in(path.parent)]


def _suffix(path: Path) -> Sequence[str]:
    return [path.suffix.casefold()]
