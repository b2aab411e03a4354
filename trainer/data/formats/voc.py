"""Pascal VOC: one XML file per picture."""

from pathlib import Path
from xml.etree import ElementTree

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.media.images import find_files
from trainer.data.formats.reading import (
    DatasetReading,
    LabelEntry,
    PictureFinder,
    PixelFrame,
    label_bytes,
    label_lines,
    label_text,
    pictures_in,
    split_named_in,
)


def is_voc(path: Path) -> bool:
    text = label_bytes(path).replace(b"\0", b"").lower()
    return b"<annotation>" in text or b"<annotation " in text


def read(root: Path, files: list[Path]) -> DatasetReading:
    reading = DatasetReading()
    pictures = pictures_in(root)
    find = PictureFinder(pictures)
    listed = _image_sets(root)
    entries = {
        path: LabelEntry(path, listed.get(path.stem.casefold()) or split_named_in(path.relative_to(root).parent))
        for path in pictures
    }
    unlabelled = dict(entries)
    for path in files:
        split = listed.get(path.stem.casefold()) or split_named_in(path.relative_to(root).parent)
        with reading.noting_faults(split):
            document = _parse(path)
            # The name inside goes stale when files are renamed, so the file's own comes first.
            picture = find(path.stem, path) or find(document.findtext("filename", "").strip(), path)
            if picture is None:
                reading.warn(f"{path} has no picture", split)
            elif unlabelled.pop(picture, None) is None:
                raise CrabmapError(Code.DATASET_INVALID, f"{path} is a second label file for {picture}")
            else:
                _read_objects(reading, entries[picture], path, document)
    reading.entries = list(entries.values())
    reading.note_unlabelled(list(unlabelled.values()))
    return reading


def _image_sets(root: Path) -> dict[str, str]:
    """The split of each stem in ImageSets/Main. Val wins over `trainval`."""
    files = [path for path in find_files(root, {".txt"}) if path.parent.name.lower() == "main" and "_" not in path.stem]
    files.sort(key=lambda path: split_named_in(Path(path.stem)) != "train")
    return {
        Path(line).name.casefold(): split
        for path in files
        if (split := split_named_in(Path(path.stem)))
        for line in label_lines(path)
    }


def _parse(path: Path) -> ElementTree.Element:
    try:
        document = ElementTree.fromstring(label_text(path).lstrip())
    except ElementTree.ParseError as error:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is not valid XML, or is cut short: {error}") from error
    for element in document.iter():
        element.tag = element.tag.lower()
    return document


def _read_objects(reading: DatasetReading, entry: LabelEntry, path: Path, document: ElementTree.Element) -> None:
    def numbers(elements: list[ElementTree.Element | None]) -> list[float]:
        try:
            return [float(str(None if element is None else element.text).replace(",", ".")) for element in elements]
        except ValueError as error:
            raise CrabmapError(Code.DATASET_INVALID, f"{path} has a box or a size with a number missing") from error

    def side_px(name: str) -> float:
        element = document.find(f"size/{name}")
        return numbers([element])[0] if element is not None and element.text else 0

    frame = PixelFrame.of(entry.path, (side_px("width"), side_px("height")), path)
    for thing in document.findall("object"):
        if not (name := thing.findtext("name", "").strip()):
            raise CrabmapError(Code.DATASET_INVALID, f"{path} has an object with no name")
        # Roboflow writes x1, y1, x2…, and LabelMe a pt with an x and a y.
        values = numbers([element for element in thing.iterfind("polygon//*") if element.tag[0] in "xy"])
        ring = frame.shares(values[: len(values) // 2 * 2])
        points = ring
        if thing.find("bndbox") is not None or not len(ring):
            points = frame.shares(numbers([thing.find(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")]))
        reading.add(entry, str(path), reading.class_id(name), points, [ring] if len(ring) > 4 else [])
