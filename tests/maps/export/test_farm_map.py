"""The map of the whole farm keeps every label readable, wherever the ponds lie."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from maps.export.farm_layout import WIDTH_PX, lay_out_farm
from maps.export.farm_map import farm_map_svg
from maps.ponds.pond import Pond
from tests.support.stores import PLANE


def farm(corners_m, name="{}号塘", sizes_m=(100, 130)):
    sizes_m = np.broadcast_to(sizes_m, (len(corners_m), 2))
    boxes_m = shapely.box(*np.transpose(corners_m), *(corners_m + sizes_m).T)
    return [Pond(name.format(number), PLANE.in_degrees(box_m)) for number, box_m in enumerate(boxes_m, 1)]


def grid(columns, rows, east_m=0, north_m=0):
    return [(east_m + 110 * column, north_m - 140 * row) for row in range(rows) for column in range(columns)]


def random_farm(seed):
    """Ponds of very different sizes, some on top of one another."""
    random = np.random.default_rng(seed)
    count = random.integers(2, 50)
    name = ["{}", "Pond {} by the old pump house", "{0}东边的大塘{0}"][seed % 3]
    return farm(random.uniform(0, 10 ** random.uniform(2, 4), (count, 2)), name, random.uniform(10, 200, (count, 2)))


FARMS = {
    "one": farm(grid(1, 1)),
    "three": farm(grid(3, 1)),
    "block": farm(grid(8, 5)),
    "row": farm(grid(40, 1)),
    "column": farm(grid(1, 40), "Pond {}"),
    "groups": farm(grid(5, 4) + grid(6, 3, 4000, 3000) + grid(2, 1, -9000)),
    "scattered": farm(np.multiply(grid(8, 5), 9)),
    "lake": farm([*grid(6, 1), (0, 200)], sizes_m=[*[(30, 40)] * 6, (1500, 900)]),
} | {f"random {seed}": random_farm(seed) for seed in range(6)}


@pytest.mark.parametrize("name", FARMS)
def test_every_pond_is_to_scale_in_a_frame_with_a_label_of_its_own(name):
    layout = lay_out_farm(FARMS[name])
    frames = shapely.union_all(layout.frames_px).buffer(0.01)
    assert shapely.box(0, -layout.height_px, WIDTH_PX, 0).buffer(0.1).contains(frames)
    for pond, placed in zip(FARMS[name], layout.ponds, strict=True):
        assert placed.name == pond.name
        assert placed.water_px.area == pytest.approx(pond.area_m2 * layout.px_per_m**2, rel=0.01)
        assert frames.contains(placed.water_px) and frames.contains(placed.label_px)
    assert len({placed.label for placed in layout.ponds}) == len(layout.ponds)
    assert sum(a.label_px.intersection(b.label_px).area for a, b in combinations(layout.ponds, 2)) < 0.01


@pytest.mark.parametrize(("name", "frames"), [("block", 1), ("row", 4), ("groups", 3), ("scattered", 40)])
def test_forty_ponds_fit_a_phone_with_each_label_on_its_water(name, frames):
    layout = lay_out_farm(FARMS[name])
    assert (len(layout.frames_px), layout.height_px < 400) == (frames, True)
    assert [placed.label for placed in layout.ponds] == [str(number) for number in range(1, 41)]
    assert all(placed.water_px.contains(placed.label_px.centroid) for placed in layout.ponds)


def test_a_long_name_keeps_what_tells_it_from_the_others():
    names = ["养殖基地东区12号塘", "养殖基地东区13号塘", "村东头老王家旁边的大塘", "西塘"]
    ponds = [Pond(name, pond.water) for name, pond in zip(names, FARMS["block"], strict=False)] + FARMS["block"][4:]
    assert [placed.label for placed in lay_out_farm(ponds).ponds[:5]] == ["养…12", "养…13", "村东…", "西", "5号"]


def test_north_is_up_and_east_is_right():
    west, east, south = (each.water_px.centroid for each in lay_out_farm(farm(grid(2, 2)[:3])).ponds)
    assert west.x < east.x and south.y < west.y


def test_a_name_stays_text_and_attention_has_a_shape_and_a_word():
    ponds = farm(grid(3, 1), '="{}号塘<b>/..&')
    names = [pond.name for pond in ponds]
    svg = ElementTree.fromstring(farm_map_svg(ponds, "en", {names[0]: True, names[1]: False}))
    assert [each.text for each in svg.iter("title")][3:] == [
        f"{names[0]}: Urgent",
        f"{names[1]}: Needs attention",
        names[2],
    ]
    assert [svg.find(f".//g[@class='{mark}']")[0].tag for mark in ("urgent", "attention")] == ["path", "circle"]
    assert farm_map_svg([], "en") == ""
