"""The datum that a file claims for its points."""

import re
import unicodedata
from enum import Enum


class Datum(str, Enum):
    """A datum, as a file or an option states it."""

    WGS84 = "wgs84"
    """Or CGCS2000, which is within centimetres of it."""
    GCJ02 = "gcj02"
    BD09 = "bd09"
    OLD = "old"
    """Beijing 1954 or Xian 1980, which only local parameters can convert."""
    UNCLEAR = "unclear"
    MIXED = "mixed"
    """The corners of one outline state different datums."""
    BOTH = "both"
    """The file has its points in WGS-84 and in another datum, and those in WGS-84 were read."""


# 高德 also begins people's names, and a note may only say how to find the way.
_MAP = r"(?!(地图)?(搜|导航|链接))(?=地图|坐标|[经纬上里的取]|导出|拾取|定位|卫星|[^一-鿿]|$)"
_COLUMN = r"(?<![a-z])({0}_?(lng|lon|lat)|(lng|lon|lat)_?{0})(?![a-z])"
_WORDS = {
    Datum.WGS84: r"wgs[\s_-]?(19)?84|cgcs[\s_-]?2000|国家2000|2000国家|大地2000",
    Datum.GCJ02: rf"gcj|国测局|(火星|高德|腾讯){_MAP}|(?<![a-z])(amap|gaode|tencent)(?![a-z])|{_COLUMN.format('gd')}",
    Datum.BD09: rf"bd[\s_-]?09|百度{_MAP}|baidu|{_COLUMN.format('bd')}",
    Datum.OLD: r"(北京|beijing|bj)[\s_-]?(19)?54|(西安|xi'?an)[\s_-]?(19)?80",
}
_HEDGE = re.compile(r"convert|corrected|\bnot\b|转换|转[为成自]|已转|纠偏|不是|非(?!常)")
_SHARED_PLACE = re.compile(r"(amap|map\.qq|map\.baidu)\.com/\S*\d\.\d{4}")


def stated_datum(text: str) -> Datum | None:
    """The datum that a heading, a note or a tag names."""
    text = unicodedata.normalize("NFKC", text).lower()
    has_link = _SHARED_PLACE.search(text)  # which may hold the points, or only stand beside them
    text = re.sub(r"https?://\S+", "", text)
    named = [datum for datum, words in _WORDS.items() if re.search(words, text)]
    if len(named) > 1 or (has_link and not named) or (named not in ([], [Datum.WGS84]) and _HEDGE.search(text)):
        return Datum.UNCLEAR
    return named[0] if named else None
