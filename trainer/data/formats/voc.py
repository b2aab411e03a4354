"""Pascal VOC: one XML file per picture."""

import math
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.data.formats.per_picture import PictureLabels, read_per_picture
from trainer.data.formats.reading import DatasetReading, LabelEntry, PixelFrame, label_text, turned_corners


def is_voc(text: str) -> bool:
    return "<annotation>" in text.lower() or "<annotation " in text.lower()


def read(root: Path, files: list[Path]) -> DatasetReading:
    return read_per_picture(root, files, _parse)


def _parse(path: Path) -> PictureLabels:
    text = label_text(path)
    if "<!ENTITY" in text:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} declares XML entities, which are not read; write them out")
    try:
        document = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise CrabmapError(Code.DATASET_INVALID, f"{path} is not valid XML, or is cut short: {error}") from error
    for element in document.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return PictureLabels(document.findtext("filename", "").strip(), partial(_read_objects, path, document))


def _read_objects(path: Path, document: ElementTree.Element, reading: DatasetReading, entry: LabelEntry) -> None:
    def numbers(elements: list[ElementTree.Element | None]) -> list[float]:
        try:
            return [float(str(None if element is None else element.text).replace(",", ".")) for element in elements]
        except ValueError as error:
            raise CrabmapError(Code.DATASET_INVALID, f"{path} has a box or a size with a number missing") from error

    def side_px(name: str) -> float:
        element = document.find(f"size/{name}")
        return numbers([element])[0] if element is not None and element.text else 0

    def rotation_deg(thing: ElementTree.Element) -> float:
        """CVAT gives a turned box as it was before the turn."""
        for attribute in thing.iterfind("attributes/attribute"):
            if attribute.findtext("name", "").strip().lower() == "rotation":
                return numbers([attribute.find("value")])[0]
        return 0

    frame = PixelFrame.of(entry.path, (side_px("width"), side_px("height")), path)
    for thing in document.findall("object"):
        if not (name := thing.findtext("name", "").strip()):
            raise CrabmapError(Code.DATASET_INVALID, f"{path} has an object with no name")
        # Roboflow writes x1, y1, x2…, and LabelMe a pt with an x and a y.
        values = numbers([element for element in thing.iterfind("polygon//*") if element.tag[0] in "xy"])
        ring = frame.shares(values[: len(values) // 2 * 2])
        points = ring
        if thing.find("robndbox") is not None:  # roLabelImg
            tags = ("cx", "cy", "w", "h", "angle")
            x, y, width, height, angle_rad = numbers([thing.find(f"robndbox/{tag}") for tag in tags])
            corners_px = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            points = frame.shares(turned_corners(corners_px, angle_rad))
        elif thing.find("bndbox") is not None or not len(ring):
            corners_px = numbers([thing.find(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")])
            points = frame.shares(corners_px)
            if angle_deg := rotation_deg(thing):
                points = frame.shares(turned_corners(corners_px, math.radians(angle_deg)))
        reading.add(entry, str(path), reading.class_id(name), points, [ring] if len(ring) > 4 else [])
