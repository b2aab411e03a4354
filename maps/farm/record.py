"""What may be in a pond's record, how it reads, and the stock that follows from it."""

import math
import statistics
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import NamedTuple

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import Message, join_messages, tr
from maps.farm.numbers import Unit
from maps.farm.ration import LEAST_WEIGHT_G, MAX_STOCK, MAX_WATER_C, MAX_WEIGHT_G
from maps.store.entries import EntryKind, PondEntry

MAX_NOTE_LENGTH = 200
MAX_FEED_KG = 5000
_MAX_HARVEST_KG = 100_000
_MAX_WEIGHED = 100_000
_FIRST_DAY = date(2000, 1, 1)
_STOCKING_DAYS = 180
"""A stocking this long after the season's first begins the next season."""


class KindRule(NamedTuple):
    """The name, unit and range of one kind of entry."""

    name: Message
    unit: Unit
    low: float
    high: float
    amount: Message


_CRABS = tr("{value} crabs")
_KG = tr("{value} kg")
_PERCENT = tr("{value}%")
KINDS = {
    EntryKind.STOCKED: KindRule(tr("Stocked"), "crabs", 1, MAX_STOCK, _CRABS),
    EntryKind.LOST: KindRule(tr("Lost"), "crabs", 0, MAX_STOCK, _CRABS),
    EntryKind.HARVESTED: KindRule(tr("Harvested"), "crabs", 1, MAX_STOCK, _CRABS),
    EntryKind.STOCK: KindRule(tr("Your count of the stock"), "crabs", 0, MAX_STOCK, _CRABS),
    EntryKind.WEIGHT_G: KindRule(tr("Mean weight"), "g", LEAST_WEIGHT_G, MAX_WEIGHT_G, tr("{value} g")),
    EntryKind.WATER_C: KindRule(tr("Water temperature"), "c", 0, MAX_WATER_C, tr("{value} C")),
    EntryKind.OXYGEN_MG_L: KindRule(tr("Oxygen"), "mg/l", 0, 25, tr("{value} mg/L")),
    EntryKind.MOULTING_PERCENT: KindRule(tr("Moulting"), "%", 0, 100, _PERCENT),
    EntryKind.HAND_FED_KG: KindRule(tr("Fed by hand"), "kg", 0, MAX_FEED_KG, _KG),
    EntryKind.LEFTOVER_KG: KindRule(tr("Feed left over"), "kg", 0, MAX_FEED_KG, _KG),
    EntryKind.LEFTOVER_PERCENT: KindRule(tr("Share of feed left over"), "%", 0, 100, _PERCENT),
    EntryKind.RATION_KG: KindRule(tr("Your own daily ration"), "kg", 0, MAX_FEED_KG, _KG),
}
KIND_NAMES = {kind: rule.name for kind, rule in KINDS.items()}
ADDITIVE_KINDS = (EntryKind.STOCKED, EntryKind.LOST, EntryKind.HARVESTED, EntryKind.HAND_FED_KG)
"""Those whose entries of one day add up. The rest are readings."""


def amount_of(kind: EntryKind, value: float) -> Message:
    """A value with its kind's unit."""
    return Message(KINDS[kind].amount, {"value": f"{round(value, 2):,.10g}"})


def weighing_of(day: date, weights_g: Sequence[float], note: str = "") -> PondEntry:
    """A weighing, from each crab's weight."""
    for weight_g in weights_g:
        _check_range(EntryKind.WEIGHT_G, weight_g)
    spread_g = round(statistics.stdev(weights_g), 3) if len(weights_g) > 1 else None
    return PondEntry(
        day, EntryKind.WEIGHT_G, round(statistics.fmean(weights_g), 3), len(weights_g), spread_g, note=note
    )


def checked_entry(entry: PondEntry, today: date) -> PondEntry:
    """The entry as it is stored, or a refusal that names what is wrong with it."""
    # A boat with no network can start in 1970, and its clock then says nothing of the future.
    if entry.day < _FIRST_DAY or (today > _FIRST_DAY and entry.day > today + timedelta(1)):
        message = tr("an entry cannot be dated {day}, as today is {today}", day=entry.day, today=today)
        raise CrabmapError(Code.ENTRY_INVALID, message)
    if entry.value is not None:
        _check_range(entry.kind, entry.value)
    elif entry.kind is not EntryKind.RATION_KG and entry.weight_kg is None:
        raise CrabmapError(Code.ENTRY_INVALID, tr("{kind}: give a figure", kind=KIND_NAMES[entry.kind]))
    if entry.weighed is not None and (entry.kind is not EntryKind.WEIGHT_G or not 1 <= entry.weighed <= _MAX_WEIGHED):
        message = tr("the number weighed goes with a mean weight, and is from 1 to {limit:,}", limit=_MAX_WEIGHED)
        raise CrabmapError(Code.ENTRY_INVALID, message)
    if entry.weight_kg is not None:
        _check_harvest(entry, entry.weight_kg)
    note = unicodedata.normalize("NFC", " ".join(entry.note.split()))
    if len(note) > MAX_NOTE_LENGTH or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in note):
        message = tr("a note must be at most {limit} printable characters", limit=MAX_NOTE_LENGTH)
        raise CrabmapError(Code.ENTRY_INVALID, message)
    return replace(entry, note=note)


def _check_range(kind: EntryKind, value: float) -> None:
    name, unit, low, high, _ = KINDS[kind]
    if not low <= value <= high:
        ends = {"low": amount_of(kind, low), "high": amount_of(kind, high)}
        message = tr("{kind} must be from {low} to {high}, not {value:g}", kind=name, value=value, **ends)
        raise CrabmapError(Code.ENTRY_INVALID, message)
    if unit == "crabs" and value != round(value):
        message = tr("{kind} must be a whole number of crabs, not {value:g}", kind=name, value=value)
        raise CrabmapError(Code.ENTRY_INVALID, message)


def _check_harvest(entry: PondEntry, weight_kg: float) -> None:
    if entry.kind is not EntryKind.HARVESTED or not 0 < weight_kg <= _MAX_HARVEST_KG:
        message = tr("a harvest must weigh more than 0 and at most {limit:,} kg", limit=_MAX_HARVEST_KG)
        raise CrabmapError(Code.ENTRY_INVALID, message)
    if entry.value and not LEAST_WEIGHT_G <= 1000 * weight_kg / entry.value <= MAX_WEIGHT_G:
        message = tr(
            "{crabs:,.0f} crabs of {kg:g} kg in all would weigh {weight_g:.3g} g each; check both figures",
            crabs=entry.value,
            kg=weight_kg,
            weight_g=1000 * weight_kg / entry.value,
        )
        raise CrabmapError(Code.ENTRY_INVALID, message)


def describe_amount(entry: PondEntry) -> Message:
    """An entry's figures, with their units."""
    if entry.value is None and entry.weight_kg is None:
        return tr("back to the suggested ration")
    parts = [] if entry.value is None else [amount_of(entry.kind, entry.value)]
    if entry.weight_kg is not None:
        parts.append(amount_of(EntryKind.HAND_FED_KG, entry.weight_kg))
    if entry.weighed:
        parts.append(tr("{count:,} weighed", count=entry.weighed))
    return join_messages(tr(", "), parts)


def describe_entry(entry: PondEntry) -> Message:
    return tr("{label}: {value}", label=KIND_NAMES[entry.kind], value=describe_amount(entry))


def season_start(entries: Sequence[PondEntry], day: date) -> date | None:
    """The first stocking of the season that holds this day, or None if the record has none by then.

    A pond is drained between seasons, and the crabs that died unseen in one must not be fed in the next.
    """
    start = None
    for entry in entries:
        is_stocking = entry.kind is EntryKind.STOCKED and entry.day <= day
        if is_stocking and (start is None or (entry.day - start).days > _STOCKING_DAYS):
            start = entry.day
    return start


def this_season(entries: Sequence[PondEntry], day: date) -> list[PondEntry]:
    """The entries from the season's first stocking up to this day."""
    start = season_start(entries, day) or date.min
    return [entry for entry in entries if start <= entry.day <= day]


@dataclass(frozen=True)
class StockCount:
    """The crabs in a pond by its record, hidden ones too."""

    stocked: int
    """Since the farmer's own count, if there is one. So are the next two."""
    lost: int
    harvested: int
    counted: PondEntry | None
    by_weight: bool
    """Whether a harvest was weighed and not counted, so that its number rests on a weighing."""

    @property
    def balance(self) -> int:
        """Negative if more crabs have left than the record ever had."""
        return round((self.counted and self.counted.value) or 0) + self.stocked - self.lost - self.harvested

    @property
    def crabs(self) -> int:
        return max(self.balance, 0)

    @property
    def steps(self) -> list[Message]:
        terms = []
        if self.counted:
            terms.append(tr("{crabs:,.0f} counted on {day}", crabs=self.counted.value, day=self.counted.day))
        if self.stocked:
            terms.append(tr("{crabs:,} stocked", crabs=self.stocked))
        sums = [join_messages(" + ", terms)]
        if self.lost:
            sums.append(tr("{crabs:,} lost", crabs=self.lost))
        if self.harvested:
            sums.append(tr("{crabs:,} harvested", crabs=self.harvested))
        steps = [tr("{sum} = {crabs:,} crabs", sum=join_messages(" - ", sums), crabs=self.crabs)]
        if self.by_weight:
            steps.append(tr("A harvest that was only weighed is turned into crabs by the nearest weighing."))
        return steps


def stock_on(entries: Sequence[PondEntry], day: date) -> StockCount | None:
    """The stock at the end of a day, or None if the record cannot say."""
    season = this_season(entries, day)
    counted = next((entry for entry in reversed(season) if entry.kind is EntryKind.STOCK), None)
    later = [entry for entry in season if not counted or entry.day > counted.day]
    stocked, lost = (
        round(sum(entry.value or 0 for entry in later if entry.kind is kind))
        for kind in (EntryKind.STOCKED, EntryKind.LOST)
    )
    harvests = [entry for entry in later if entry.kind is EntryKind.HARVESTED]
    harvested = sum(crabs_harvested(entry, season) for entry in harvests)
    if not (stocked or counted) or math.isnan(harvested):
        return None
    return StockCount(stocked, lost, round(harvested), counted, any(entry.value is None for entry in harvests))


def crabs_harvested(harvest: PondEntry, season: Sequence[PondEntry]) -> float:
    """A harvest's crabs. If it was only weighed, they follow from the nearest weighing, and with none are NaN."""
    if harvest.value is not None:
        return harvest.value
    weights_g = {entry.day: entry.value for entry in season if entry.kind is EntryKind.WEIGHT_G}
    # A harvest that was both counted and weighed says more of the crabs that are caught than a sample does.
    weights_g |= {each.day: 1000 * each.weight_kg / each.value for each in season if each.weight_kg and each.value}
    nearest = min(weights_g, key=lambda day: abs(day - harvest.day), default=None)
    return 1000 * (harvest.weight_kg or 0) / (weights_g[nearest] or math.nan) if nearest else math.nan
