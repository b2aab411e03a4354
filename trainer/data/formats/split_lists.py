"""Text files that list the pictures of a split, as VOC, Darknet and PaddleDetection keep them."""

import re
from pathlib import Path

from trainer.data.formats.finder import PictureFinder
from trainer.data.formats.names import PICTURE_SUFFIX, SPLIT_WORDS
from trainer.data.formats.reading import files_by_every_path, label_lines

_LIST_STEM = re.compile(rf"(?:\d{{4}}_)?({'|'.join(SPLIT_WORDS)})(?:集|_list|\d{{4}})?", re.IGNORECASE)
"""VOC's `crab_train.txt` does not match: it says which pictures hold a class."""
_AFTER_PICTURE = re.compile(rf"({PICTURE_SUFFIX})\s.*", re.IGNORECASE)
"""Its label file may follow."""


def splits_in_lists(root: Path, find: PictureFinder) -> dict[Path, str]:
    """Return the split of each listed picture. Val and test win over `trainval`."""
    lists = [
        (SPLIT_WORDS[named[1].lower()], path)
        for path in files_by_every_path(root, {".txt"})
        if (named := _LIST_STEM.fullmatch(path.stem))
        and path.parent.name.lower() not in ("action", "layout", "segmentation")  # VOC's other tasks
        and not find.matches(path.stem, path)  # the labels of a picture called test.jpg
    ]
    return {
        picture: split
        for split, path in sorted(lists, key=lambda each: each[0] != "train")
        for line in label_lines(path)
        for picture in find.matches(_AFTER_PICTURE.sub(r"\1", line), path)
    }
