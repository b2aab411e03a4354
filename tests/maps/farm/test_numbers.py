import pytest
from hypothesis import given
from hypothesis import strategies as st

from crabcore.errors import CrabmapError
from maps.farm.numbers import parse_number, parse_weights_g
from maps.ponds.order import natural_key


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("20,000", "crabs", 20_000),
        ("\uff12\uff10，\uff10\uff10\uff10只", "crabs", 20_000),
        ("1.5万", "crabs", 15_000),
        ("3千", "crabs", 3000),
        ("3千克", "kg", 3),
        ("30 斤", "kg", 15),
        ("500g", "kg", 0.5),
        ("2.5两", "g", 125),
        ("50只/斤", "g", 10),
        ("22。5℃", "c", 22.5),
        ("4.2 MG/L", "mg/l", 4.2),
        ("2成", "%", 20),
    ],
)
def test_a_number_as_it_is_typed(text, unit, value):
    assert parse_number(text, unit) == value


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        *(("2,5", "kg"), ("1,250", "kg"), ("20,00", "crabs"), ("1万5", "crabs"), ("3两半", "g"), ("70F", "c")),
        *(("20斤", "crabs"), ("20斤", ""), ("0只/斤", "g"), ("nan", ""), ("1e400", ""), ("", ""), ("9" * 400, "")),
    ],
)
def test_a_doubtful_number_is_refused(text, unit):
    with pytest.raises(CrabmapError):
        parse_number(text, unit)


@pytest.mark.parametrize(
    "text", ["100 125 150", "100,125,150", "100，125，150", "100, 125, 150", "2、2.5、3两", "100g 125 g\n3两"]
)
def test_a_row_of_weights(text):
    assert parse_weights_g(text) == [100, 125, 150]


@pytest.mark.parametrize("text", ["48,5 52,5 61", "2,5"])
def test_decimal_commas_are_not_taken_for_more_crabs(text):
    with pytest.raises(CrabmapError, match="spaces between"):
        parse_weights_g(text)


@given(st.text("0123456789.,万千克两斤只/ -g", max_size=12), st.sampled_from(["", "crabs", "g", "kg"]))
def test_any_text_is_a_finite_number_or_a_refusal(text, unit):
    try:
        assert abs(parse_number(text, unit)) < 1e20
    except CrabmapError as error:
        assert text.strip() in str(error)


@pytest.mark.parametrize(
    "names",
    [
        ["1", "\uff12", "9", "10", "100"],
        ["East", "east 2", "East10", "West 1"],
        ["一号塘", "二号塘", "9号塘", "十号塘", "十一号塘", "二十号塘", "一百零三号塘"],
        ["A1-2", "A1-10", "A2-1"],
    ],
)
def test_ponds_come_in_natural_order(names):
    assert sorted(set(names), key=natural_key) == names != sorted(names)
