"""What an outline's name says about it."""

import re
import unicodedata
from enum import Enum, auto


class Role(Enum):
    """The kind of thing that an outline is, going by its name."""

    POND = auto()
    FARM = auto()
    ISLAND = auto()
    NO_GO = auto()
    WATER = auto()
    """A part of the water, or a route over it."""
    UNNAMED = auto()
    UNKNOWN = auto()


_NO_GO = re.compile(r"no[\s_-]?go|keep[\s_-]?out|exclusion|禁[行入航区止]")
_WORDS = {
    Role.POND: r"塘|池|pond",
    Role.FARM: r"[殖农渔蟹]场|基地|合作社|farm",
    Role.ISLAND: r"岛|陆地|[土沙][墩洲]|island|islet|(?<![a-z])(isle|land)(?![a-z])",
    Role.WATER: r"作业|[投喂][饵喂料食]|水草|[深浅]水|航线|路线|work(ed|ing)?[\s_-]?area|worked|coverage|covered|swath"
    r"|feeding|weed|shallows|(?<![a-z])route",
}
_DEFAULT = re.compile(r"(untitled|unnamed|new|未命名|无标题|新建)?的?(polygon|path|shape|line|多边形|图形|路径)?\d*")
_DIGITS = dict(zip("一二三四五六七八九", "123456789", strict=True))


def role_of(name: str) -> Role:
    """The last telling word decides, as in "二号塘小岛" and "Island pond"."""
    name = exact_key(name)
    if _NO_GO.search(name):
        return Role.NO_GO
    ends = {match.end(): role for role, words in _WORDS.items() for match in re.finditer(words, name)}
    if ends:
        return ends[max(ends)]
    return Role.UNNAMED if _DEFAULT.fullmatch(re.sub(r"[\W_]", "", name)) else Role.UNKNOWN


def exact_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def loose_key(name: str) -> str:
    """The same for "二号塘", "2#塘" and "Pond 02"."""
    key = re.sub(r"([一二三四五六七八九]?)十([一二三四五六七八九]?)", _tens, exact_key(name))
    key = key.translate(str.maketrans(_DIGITS))
    return re.sub(r"pond|\bno\.|[第号池塘#\s]|(?<!\d)0+(?=\d)", "", key) or key


def _tens(match: re.Match[str]) -> str:
    return (match[1] or "1") + (match[2] or "0")
