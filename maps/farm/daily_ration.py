"""A pond's ration for one day, from its record, with the arithmetic."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import Enum

from crabcore.errors import CrabmapError
from crabcore.translation import Message, join_messages, tr
from maps.density.days import date_of
from maps.density.farm_index import FeedingSummary
from maps.farm.growth import GrowthCurve
from maps.farm.ration import LEAST_WEIGHT_G, MAX_WEIGHT_G, kg_text, suggest_ration
from maps.farm.readings import FRESH_DAYS, PondReadings, ReadingCut
from maps.farm.record import StockCount, stock_on, this_season
from maps.farm.rules import RationRules
from maps.store.entries import EntryKind, PondEntry

_OLDEST_WATER_DAYS = 30
_OLDEST_RATION_DAYS = 14
_WEIGHING_DUE_DAYS = 35
_AS_GOOD_AS_FED = 0.03
"""Of the day's ration. A boat commands a little less than its plan, and that is not worth another trip."""


class RationSource(str, Enum):
    """The origin of a day's ration."""

    OWN = "own"
    RECORD = "record"
    EARLIER = "earlier"
    """An earlier day's, as the record is not enough."""
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class AttentionItem:
    """Something about a pond that its farmer should look into."""

    text: Message
    urgent: bool = False


@dataclass
class DailyRation:
    """A pond's ration for a farm day, and how much of it has been given."""

    day: date
    source: RationSource = RationSource.UNKNOWN
    day_kg: float | None = None
    boat_kg: float = 0.0
    hand_kg: float = 0.0
    steps: list[Message] = field(default_factory=list)
    """The arithmetic, a step to a line."""
    attention: list[AttentionItem] = field(default_factory=list)
    remarks: list[Message] = field(default_factory=list)
    """Of readings that are old or missing, where the ration can do without them."""

    @property
    def given_kg(self) -> float:
        return self.boat_kg + self.hand_kg

    @property
    def left_kg(self) -> float | None:
        if self.day_kg is None:
            return None
        left_kg = self.day_kg - self.given_kg
        return _rounded(left_kg) if left_kg > _AS_GOOD_AS_FED * self.day_kg else 0.0

    @property
    def warnings(self) -> list[Message]:
        return [each.text for each in self.attention] + self.remarks


def daily_ration(
    day: date,
    entries: Sequence[PondEntry],
    growth: GrowthCurve,
    feedings: Sequence[FeedingSummary],
    rules: RationRules,
    farms_water: tuple[str, PondEntry] | None = None,
) -> DailyRation:
    """Work out a ration. `farms_water` is the farm's latest temperature, with the name of its pond."""
    boat_kg: dict[date, float] = defaultdict(float)
    hand_kg: dict[date, float] = defaultdict(float)
    for number, kg in (each for feeding in feedings for each in feeding.kg_by_day.items()):
        boat_kg[date_of(number)] += kg
    for entry in entries:
        if entry.kind is EntryKind.HAND_FED_KG:
            hand_kg[entry.day] += entry.value or 0
    readings = PondReadings(entries, {each: boat_kg[each] + hand_kg[each] for each in {*boat_kg, *hand_kg}})
    ration = DailyRation(day, boat_kg=boat_kg[day], hand_kg=hand_kg[day])
    season = this_season(entries, day)
    cuts = readings.cuts(rules, day)

    own = next((entry for entry in reversed(season) if entry.kind is EntryKind.RATION_KG), None)
    if own and own.value is not None:
        _follow_farmer(ration, own, cuts)
    else:
        stock = stock_on(season, day)
        lacking = _follow_record(ration, stock, season, growth, _water(readings, farms_water, day), rules)
        if lacking:
            earlier = _earlier_ration(day, feedings, hand_kg, readings, rules)
            _follow_earlier(ration, earlier, lacking)
            cuts = [] if earlier and earlier[0] == day else cuts
        _take_off(ration, cuts)
        if ration.day_kg:
            ration.remarks += readings.lacking(day)
    for entry in readings.unexplained:
        if 0 <= (day - entry.day).days <= FRESH_DAYS[EntryKind.LEFTOVER_PERCENT]:
            text = tr("Feed was left on {day}, and none is on record before it; enter it as a share.", day=entry.day)
            ration.attention.append(AttentionItem(text))
    if ration.day_kg and ration.given_kg:
        figures = {"day": ration.day_kg, "boat": ration.boat_kg, "hand": ration.hand_kg, "left": ration.left_kg or 0}
        texts = {name: kg_text(kg) for name, kg in figures.items()}
        ration.steps.append(tr("Of {day} kg, the boat has given {boat} and you {hand}, so {left} kg is due", **texts))
    return ration


def _follow_farmer(ration: DailyRation, own: PondEntry, cuts: list[ReadingCut]) -> None:
    ration.source = RationSource.OWN
    ration.day_kg = own.value
    ration.steps.append(tr("Your own figure since {day}: {kg:g} kg a day", day=own.day, kg=own.value))
    for each in cuts if own.value else ():
        text = tr(
            "{finding}. The table would give {percent:g}%, and your own figure is not cut.",
            finding=each.finding,
            percent=each.cut.percent,
        )
        ration.attention.append(AttentionItem(text, each.reading.kind is EntryKind.OXYGEN_MG_L))


def _water(
    readings: PondReadings, farms_water: tuple[str, PondEntry] | None, day: date
) -> tuple[str | None, PondEntry] | None:
    """The temperature to go by, and the pond that it is borrowed from. A farm's ponds have one weather."""
    own = readings.latest(EntryKind.WATER_C, day)
    is_fresh = own and (day - own.day).days <= FRESH_DAYS[EntryKind.WATER_C]
    if farms_water and not is_fresh and (not own or farms_water[1].day > own.day):
        return farms_water
    return (None, own) if own else None


def _follow_record(
    ration: DailyRation,
    stock: StockCount | None,
    season: Sequence[PondEntry],
    growth: GrowthCurve,
    water: tuple[str | None, PondEntry] | None,
    rules: RationRules,
) -> list[Message]:
    """Fill the ration in from the stock, the weight and the water, or return those that the record lacks."""
    day = ration.day
    if stock and not stock.crabs:
        ration.source = RationSource.RECORD
        ration.day_kg = 0.0
        ration.steps += stock.steps
        if stock.balance < 0:
            text = tr("More crabs have left than the record had. If there are still some, enter your count of them.")
            ration.attention.append(AttentionItem(text, urgent=True))
        return []
    weight = growth.weight_g(day)
    lacking = [] if stock else [tr("the stock")]
    if not weight:
        lacking.append(tr("a weighing"))
    if not water:
        lacking.append(tr("the water temperature"))
    elif (day - water[1].day).days > _OLDEST_WATER_DAYS:
        lacking.append(tr("a water temperature later than that of {day}", day=water[1].day))
    if lacking:
        return lacking
    assert stock and weight and water
    lender, reading = water
    weight_g = min(max(float(f"{weight.estimate:.3g}"), LEAST_WEIGHT_G), MAX_WEIGHT_G)
    try:
        suggestion = suggest_ration(stock.crabs, weight_g, reading.value or 0, rules.own_rates)
    except CrabmapError as error:
        ration.attention.append(AttentionItem(tr("There is no ration, as {cause}.", cause=error), urgent=True))
        return []
    ration.source = RationSource.RECORD
    ration.day_kg = _rounded(suggestion.ration_kg)
    ration.steps += [*stock.steps, growth.basis(day), _about_water(lender, reading), *suggestion.arithmetic]
    ration.remarks += suggestion.remarks
    water_days = (day - reading.day).days
    if water_days > FRESH_DAYS[EntryKind.WATER_C]:
        text = tr("The water temperature is {days} days old.", days=water_days)
        ration.attention.append(AttentionItem(text, urgent=water_days > _OLDEST_RATION_DAYS))
    weighed_on = max((entry.day for entry in season if entry.kind is EntryKind.WEIGHT_G), default=day)
    if (day - weighed_on).days > _WEIGHING_DUE_DAYS:
        text = tr("The last weighing is {days} days old.", days=(day - weighed_on).days)
        ration.attention.append(AttentionItem(text))
    return []


def _about_water(lender: str | None, reading: PondEntry) -> Message:
    values = {"water": reading.value, "day": reading.day}
    if lender:
        return tr("This pond has no recent temperature, and {pond} had {water:g} C on {day}", pond=lender, **values)
    return tr("The water was {water:g} C on {day}", **values)


def _earlier_ration(
    day: date,
    feedings: Sequence[FeedingSummary],
    hand_kg: dict[date, float],
    readings: PondReadings,
    rules: RationRules,
) -> tuple[date, float] | None:
    """The latest day's whole feed. A day that had a cut is passed over, or each cut would be made on the last."""
    by_day = defaultdict(list)
    for feeding in feedings:
        if feeding.fed_kg:
            by_day[date_of(min(feeding.kg_by_day))].append(feeding)
    for earlier in [*(day - timedelta(back) for back in range(1, _OLDEST_RATION_DAYS + 1)), day]:
        fed = by_day[earlier]
        # A plan that was cut short still says what was meant, and one that replaced another is not added to it.
        kg = max([sum(each.fed_kg for each in fed), *(each.ration_kg for each in fed)]) + hand_kg[earlier]
        if fed and (earlier == day or not readings.cuts(rules, earlier)):
            return earlier, kg
    return None


def _follow_earlier(ration: DailyRation, earlier: tuple[date, float] | None, lacking: list[Message]) -> None:
    names = join_messages(tr(", "), lacking)
    if not earlier:
        text = tr("There is no ration, as the record lacks {names}.", names=names)
        ration.attention.append(AttentionItem(text, urgent=True))
        return
    ration.source = RationSource.EARLIER
    ration.day_kg = _rounded(earlier[1])
    ration.steps.append(tr("As on {day}: {kg} kg a day", day=earlier[0], kg=kg_text(ration.day_kg)))
    text = tr("The ration repeats an earlier one, as the record lacks {names}.", names=names)
    ration.attention.append(AttentionItem(text))


def _take_off(ration: DailyRation, cuts: list[ReadingCut]) -> None:
    for each in cuts:
        is_oxygen = each.reading.kind is EntryKind.OXYGEN_MG_L
        if ration.day_kg:
            before_kg = ration.day_kg
            ration.day_kg = _rounded(before_kg * each.cut.percent / 100)
            figures = {"before": kg_text(before_kg), "percent": each.cut.percent, "after": kg_text(ration.day_kg)}
            ration.steps.append(
                tr("{finding}: {before} kg x {percent:g}% = {after} kg", finding=each.finding, **figures)
            )
        if each.reading.kind is not EntryKind.MOULTING_PERCENT:
            ration.attention.append(AttentionItem(tr("{finding}.", finding=each.finding), is_oxygen))


def _rounded(kg: float) -> float:
    """As it is shown, so that the arithmetic can be checked by hand."""
    return round(kg, 1 if kg >= 10 else 2)
