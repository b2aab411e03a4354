import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from crabcore.errors import CrabmapError
from maps.farm.ration import parse_table, read_table, suggest_ration, usual_table_text

USUAL = parse_table(usual_table_text(), "usual")


def test_the_arithmetic_is_shown():
    suggestion = suggest_ration(20_000, 100, 22)
    assert suggestion.ration_kg == pytest.approx(72)
    assert suggestion.steps()[:-1] == [
        "20,000 crabs x 100 g = 2,000 kg of crabs",
        "The table gives 3.2% at 20 C and 100 g",
        "The table gives 4% at 24 C and 100 g",
        "In proportion between those, 3.6% at 22 C and 100 g",
        "2,000 kg x 3.6% = 72.0 kg a day",
    ]
    assert "每天 72.0 公斤" in suggestion.steps("zh")[-2]
    assert suggest_ration(20_000, 100, 4).ration_kg == 0


@given(st.floats(1, 300), st.floats(0, 40))
def test_it_agrees_with_scipys_interpolation(weight_g, water_c):
    theirs = RegularGridInterpolator((USUAL.waters_c, USUAL.weights_g), USUAL.percents)
    wanted = theirs([water_c, min(max(weight_g, 10), 150)])[0]
    assert suggest_ration(1000, weight_g, water_c, USUAL).percent == pytest.approx(wanted, rel=0.005)


@pytest.mark.parametrize(
    "content",
    [
        b"water_c,10 g,100 g\n15,2.5,1\n25,6,4\n",
        b"Rations for 2026\r\n\r\n;100;10\r\n25;4%;6%\r\n;;\r\n15;1;2,5\r\nChecked in June\r\n",
        b"Rations,2026\nWater,10g,100g,Note\n15 C,2.5,1,cold\n25 C,6,4,\n",
        b",water_c,10,100\n,15,2.5,1\n,25,6,4\n",
        "\ufeff水温（℃）\t10克\t100克\n１５℃\t2.5\t1\n25度\t6％\t4\n".encode(),  # noqa: RUF001
        "水温,10,100\n15,2.5,1\n25,6,4\n".encode("gbk"),
        "水温,10克,100克\n15℃,2.5%,1%\n25℃,6%,4%\n".encode("gbk"),
        "水温\t10克\t100克\n15\t2.5\t1\n25\t6\t4\n".encode("utf-16"),
        b"weight,15 C,25 C\n10,2.5,6\n100,1,4\n",
        b",15,25\n10 g,2.5,6\n100 g,1,4\n",
        b"g,15,25\n10,2.5,6\n100,1,4\n",
        "规格(两)/水温,15,25\n0.2,2.5,6\n2,1,4\n".encode(),
        "水温/规格（两）,0.2,2\n15,2.5,1\n25,6,4\n".encode("gbk"),
        "水温,0.2,2两\n15,2.5,1\n25,6,4\n".encode(),
        "水温,2钱,0.2斤\n15,2.5,1\n25,6,4\n".encode(),
        "水温,50只/斤,10只/公斤\n15,2.5,1\n25,6,4\n".encode(),
        "每天两次\n水温,10,100\n15,2.5,1\n25,6,4\n".encode(),
        "水温,0.02,0.2\n15,2.5,1\n25,6,4\n注：规格单位为斤\n".encode(),
        "投饵率(斤/百斤)\n水温,10,100\n15,2.5,1\n25,6,4\n".encode(),
        b"water / weight_kg,0.01,0.1\n15,2.5,1\n25,6,4\n",
        "Water (°F),10,100\n59,25‰,10‰\n77,60‰,40‰\n".encode(),
        b"water 10 g 100 g\n15 2.5 1\n25 6 4\n",
        "水温,10,100\n15、2.5、1\n25,6,4\n".encode(),
        "水温,幼蟹(10g),体重100克\n15oC,2。5,1\n25,6,4\n".encode(),
        "水温/规格(只/500g),50,5\n15,2.5,1\n25,6,4\n".encode(),
        "水温/规格(头),50,5\n15,2.5,1\n25,6,4\n".encode(),
        "水温,2,20\n℃,钱,钱\n15,2.5,1\n25,6,4\n".encode(),
        "盐度3‰\n水温,10,100\n15,2.5,1\n25,6,4\n".encode(),
        "日投饵量(克/公斤体重)\n水温,10,100\n15,25,10\n25,60,40\n".encode(),
        "序号,时期,水温,10,100,投喂次数\n1,3-4月,15,2.5,1,1\n2,5-6月,25,6,4,2\n".encode(),
    ],
)
def test_a_table_as_people_save_it(tmp_path, content):
    (tmp_path / "投饵率.csv").write_bytes(content)
    table = read_table(tmp_path / "投饵率.csv")
    assert (table.waters_c.tolist(), table.weights_g.tolist()) == ([15, 25], [10, 100])
    assert table.percents.tolist() == [[2.5, 1], [6, 4]]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "needs a heading"),
        ("15,2,1\n25,6,4", "needs a heading"),
        ("c,10,100\n15,2,\n25,6,4", "line 2 needs one number in each column"),
        ("c,10,100\n15-20,2,1\n25,6,4", "line 2 .* '15-20'"),
        ("c,10,100\n15,2,5,1\n25,6,4", "line 2 has more numbers"),
        ("c,10-50,100\n15,2,1", "one weight in grams"),
        ("c,10,100\n15,2,1\n15,6,4", "twice"),
        ("c,15,25\n10,2,6\n100,4,1", "a row for each temperature"),
        ("c,10 g,50 g\n15 g,2,1\n25 g,6,4", "a row for each temperature"),
        (",15,25\n10,2,6\n40,1,4", "which numbers are temperatures"),
        ("weight,15,25\n10,6,2\n40,4,1", "which numbers are temperatures"),
        ("c,1,2,3\n15,3,2,1\n25,5,4,3", "grams or liang"),
        ("c,10,100\n15,0.02,0.01\n25,0.06,0.04", "such as 4 for 4%"),
        ("c,10,100\n15,25,10\n25,60,40", "from 0 to 30"),
        ("c,10,100\n15,2.5%,0.01\n25,6%,4%", "such as 4 for 4%"),
        ("c,10,100\n15,2,1\n18-22,3-4,2-3\n25,6,4", "line 3 .* '18-22'"),
        ("c,5,10,2两\n15,3,2,1\n25,5,4,3", "a column for each weight"),
        ("月份,10g,100g\n4,2.5,1\n6,6,4", "a row for each temperature"),
        ("日投饵量(斤/亩)\nc,10g,100g\n15,1,2\n25,3,8", "by the mu"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(text, why):
    with pytest.raises(CrabmapError, match=why):
        parse_table(text, "t.csv")


def test_a_table_that_fits_either_way_is_read_by_its_corner_and_its_rates():
    table = parse_table("weight_g,15,25\n10,2,6\n40,1,4", "t.csv")
    assert (table.waters_c.tolist(), table.percents.tolist()) == ([15, 25], [[2, 1], [6, 4]])


@pytest.mark.parametrize("water_c", [-1, 14.9, 26])
def test_water_beyond_a_farms_own_table_is_refused(water_c):
    with pytest.raises(CrabmapError, match=f"from 15 to 25 C, not {water_c}$"):
        suggest_ration(1000, 50, water_c, parse_table("c,10,100\n15,2,1\n25,6,4", "t.csv"))


@given(st.text('0159.,;\t\n%gc -"e', max_size=40))
def test_any_text_gives_a_table_or_a_refusal(text):
    try:
        table = parse_table("c,10\n" + text, "t.csv")
    except CrabmapError as error:
        assert "t.csv" in str(error)
    else:
        assert table.percents.shape == (len(table.waters_c), len(table.weights_g))


@pytest.mark.parametrize(
    ("figures", "why"),
    [((0, 100, 20), "number of crabs"), ((100, 0.15, 20), "in grams"), ((100, 100, 77), "from 0 to 40 C, not 77")],
)
def test_figures_in_other_units_are_refused(figures, why):
    with pytest.raises(CrabmapError, match=why):
        suggest_ration(*figures)
