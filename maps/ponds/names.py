"""What an outline's name says about it."""

import re
import unicodedata
from collections.abc import Mapping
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


PARTS = (Role.ISLAND, Role.NO_GO, Role.WATER)
"""The roles of what lies in a pond."""
_NAME_KEYS = ("name", "名称", "pond", "title", "塘名", "塘号", "池塘", "池塘名称", "塘口名称", "名字", "label")
_OTHER_NAME_KEY = re.compile(r"name|名|塘.?编?号|mc$")  # surveyors shorten 名称 to MC
_NO_GO = re.compile(r"no[\s_-]?go|keep[\s_-]?out|exclusion|禁[行入航区止]")
_WORDS = {
    Role.POND: r"塘|池|pond",
    Role.FARM: r"[殖农渔蟹]场|基地|合作社|farm",
    Role.ISLAND: r"岛|陆地|[土沙][墩洲]|island|islet|(?<![a-z])(isle|land)(?![a-z])",
    Role.WATER: r"作业|[投喂][饵喂料食]|水草|[深浅]水|航线|路线|work(ed|ing)?[\s_-]?area|worked|coverage|covered|swath"
    r"|feeding|weed|shallows|(?<![a-z])route",
}
_DEFAULT = re.compile(r"(untitled|unnamed|new|未命名|无标题|新建)?的?(polygon|path|shape|line|多边形|图形|路径)?\d*")
_LANDMARK = re.compile(
    r"中心|centre|center|centroid"
    r"|(?<!\w)(?:平均|示例|基站|基准站|控制点|增氧机|投饵机|(?:average|example|base|aerator)(?![a-z]))",
    re.IGNORECASE,
)
_SURROUNDINGS = re.compile(
    r"(?:[路道堤埂渠房棚屋]|[水环]沟|[小大]河|河流|仓库|宿舍|办公室|[泵电]站|停车场|围[墙栏网]"
    r"|(?<![a-z])(?:road|street|lane|driveway|dyke|dike|ditch|canal|river|channel|fence|shed|house|barn|office"
    r"|warehouse|building|yard|parking)s?)[\W\d]*$"
)
_PONDS_AT_LARGE = re.compile(r".*ponds.*|pond|(我的|全部|所有)?[池蟹鱼]?[塘池]口?(边界|列表|区)?")
_NOT_OF_THE_NAME = re.compile(
    r"\(?(?:面积:?)?[\d.]+ ?亩\)?|pond|boundary|边界|\bno\.|蟹?塘|[第号池#\s]|(?<!\d)0+(?=\d)"
)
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


def names_one_pond(name: str) -> bool:
    """Whether it names a particular pond, as "二号塘" does, and not ponds at large, as a folder "池塘" does."""
    return role_of(name) is Role.POND and not _PONDS_AT_LARGE.fullmatch(exact_key(name))


def names_surroundings(name: str) -> bool:
    """Whether it names a road, a ditch or a building, as "塘边路" does. "路东塘" and "张家沟" do not."""
    return bool(_SURROUNDINGS.search(exact_key(name)))


def name_among(properties: Mapping[str, object]) -> str:
    """An outline's name, by the keys of its properties or else by a value that names a pond."""
    texts = {key.lower(): str(value) for key, value in properties.items() if value not in (None, "")}
    keys = [*_NAME_KEYS, *filter(_OTHER_NAME_KEY.search, texts)]
    ponds = (text for text in texts.values() if role_of(text) is Role.POND)
    return next((texts[key] for key in keys if key in texts), None) or next(ponds, "")


def names_landmark(text: str) -> bool:
    """Whether it names a point that is often noted along with the corners, such as the centre or a base station."""
    return bool(_LANDMARK.search(text))


def exact_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def loose_key(name: str) -> str:
    """The same for "二号塘", "2#蟹塘(17亩)" and "Pond 02"."""
    key = re.sub(r"([一二三四五六七八九]?)十([一二三四五六七八九]?)", _tens, exact_key(name))
    key = key.translate(str.maketrans(_DIGITS))
    return _NOT_OF_THE_NAME.sub("", key) or key


def _tens(match: re.Match[str]) -> str:
    return (match[1] or "1") + (match[2] or "0")
