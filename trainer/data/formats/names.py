"""What the names of files and folders say, and the ways in which labelling tools respell them."""

import re
import unicodedata
from pathlib import PurePath
from urllib.parse import unquote_to_bytes

from crabcore.decoding import decode_text
from edge.media.images import IMAGE_SUFFIXES

SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "trainval", "训练", "訓練", "训练验证"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "验证", "驗證", "校验"], "val"),
    **dict.fromkeys(["test", "testing", "测试", "測試"], "test"),
}
# Chinese has no spaces, so what follows tells 测试集 (the test set) from 测试塘 (a trial pond).
CHINESE_SPLIT = "|".join(word for word in SPLIT_WORDS if not word.isascii())
_AFTER_SPLIT = re.compile(r"(?<=train)[\W_]val(?![a-z])|(?<=[a-z]{3})(?:sets?|data(?:set)?|images?|imgs?)(?![a-z])")
_WORD = re.compile(rf"[a-z]+|(?:{CHINESE_SPLIT})(?=[集组用图圖]|数据|數據|样本|照片|标[签注]|[^\u4e00-\u9fff]|$)")
PICTURE_SUFFIX = "|".join(map(re.escape, sorted(IMAGE_SUFFIXES, reverse=True)))
_PICTURE_IN_QUERY = re.compile(rf"[?&]\w+=([^&#]*(?:{PICTURE_SUFFIX}))(?:[&#]|$)", re.IGNORECASE)
_AFTER_PICTURE = re.compile(rf"({PICTURE_SUFFIX})[?#].*", re.IGNORECASE)
_ENDING = re.compile(rf"(?:{PICTURE_SUFFIX})$", re.IGNORECASE)
# Label Studio puts eight hexadecimal digits before an upload's name. A date is the name's own.
_UPLOAD_PREFIX = re.compile(r"^(?!20\d\d[01]\d[0-3]\d)[0-9a-f]{8}(?:-|__)")


def split_named_in(path: PurePath) -> str:
    """Return the split named by the nearest part of a path, such as `valid`, `train2017`, `testset` or `验证集`."""
    words = _WORD.findall(_AFTER_SPLIT.sub("", path.as_posix().lower()))
    return next((SPLIT_WORDS[word] for word in reversed(words) if word in SPLIT_WORDS), "")


def without_picture_suffix(name: str) -> str:
    return _ENDING.sub("", name)


def plain_name(name: str) -> str:
    """Return a name in the one spelling that all its forms share: decoded, in lower case, and with `_` for a space."""
    if "%" in name:
        name = decode_text(unquote_to_bytes(name.encode(errors="replace")))
    return re.sub("[ +]", "_", unicodedata.normalize("NFKC", name).casefold())


def plain_path(address: str) -> str:
    """Return the plain name of the picture in a path or URL, such as `/data/local-files/?d=pond/a.jpg`."""
    in_query = _PICTURE_IN_QUERY.search(address)
    return plain_name(in_query[1] if in_query else _AFTER_PICTURE.sub(r"\1", address))


def before_upload(name: str) -> str:
    return _UPLOAD_PREFIX.sub("", name)
