"""Which of a pond's readings bear on a day's ration, and which are old or missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from crabcore.translation import Message, tr
from maps.farm.record import KIND_NAMES, amount_of
from maps.farm.rules import RationCut, RationRules
from maps.store.entries import EntryKind, PondEntry

FRESH_DAYS = {
    EntryKind.WATER_C: 3,
    EntryKind.OXYGEN_MG_L: 1,
    EntryKind.MOULTING_PERCENT: 4,
    EntryKind.LEFTOVER_PERCENT: 2,
}
"""For how many days after its own a reading holds."""


@dataclass(frozen=True)
class ReadingCut:
    """A cut in the ration, with the reading that calls for it."""

    reading: PondEntry
    cut: RationCut

    @property
    def finding(self) -> Message:
        kind = self.reading.kind
        values = {"value": amount_of(kind, self.reading.value or 0), "limit": amount_of(kind, self.cut.threshold)}
        if kind is EntryKind.OXYGEN_MG_L:
            return tr("Oxygen fell to {value} on {day}, which is below {limit}", day=self.reading.day, **values)
        if kind is EntryKind.MOULTING_PERCENT:
            return tr("{value} were moulting on {day}, which is {limit} or more", day=self.reading.day, **values)
        return tr("{value} of the feed was left on {day}, which is {limit} or more", day=self.reading.day, **values)


class PondReadings:
    """A pond's readings of each kind, the latest last. Leftovers in kg become a share of the feed before them."""

    def __init__(self, entries: Sequence[PondEntry], fed_kg: Mapping[date, float]) -> None:
        self._by_kind: dict[EntryKind, list[PondEntry]] = {kind: [] for kind in FRESH_DAYS}
        self.unexplained: list[PondEntry] = []
        """Leftovers in kilograms, with no feed on record before them."""
        for entry in entries:
            if entry.kind is EntryKind.LEFTOVER_KG:
                self._add_leftover(entry, fed_kg.get(entry.day - timedelta(1)) or fed_kg.get(entry.day))
            elif entry.kind in self._by_kind:
                self._by_kind[entry.kind].append(entry)

    def _add_leftover(self, entry: PondEntry, fed_kg: float | None) -> None:
        if entry.value and not fed_kg:
            self.unexplained.append(entry)
        else:
            percent = min(round(100 * (entry.value or 0) / (fed_kg or 1), 1), 100)
            self._by_kind[EntryKind.LEFTOVER_PERCENT].append(PondEntry(entry.day, EntryKind.LEFTOVER_PERCENT, percent))

    def latest(self, kind: EntryKind, day: date) -> PondEntry | None:
        return next((entry for entry in reversed(self._by_kind[kind]) if entry.day <= day), None)

    def cuts(self, rules: RationRules, day: date) -> list[ReadingCut]:
        readings = (self._deciding(kind, day) for kind in rules.cuts)
        return [
            ReadingCut(reading, cut)
            for reading in readings
            if reading and (cut := rules.cut_for(reading.kind, reading.value or 0))
        ]

    def _deciding(self, kind: EntryKind, day: date) -> PondEntry | None:
        fresh = [entry for entry in self._by_kind[kind] if 0 <= (day - entry.day).days <= FRESH_DAYS[kind]]
        if not fresh:
            return None
        if kind is EntryKind.OXYGEN_MG_L:  # it is lowest at dawn, and an afternoon's reading hides that
            return min((entry for entry in fresh if entry.day == fresh[-1].day), key=lambda entry: entry.value or 0)
        if kind is EntryKind.LEFTOVER_PERCENT:  # a clean tray after a cut shows that the cut was right
            return max({entry.day: entry for entry in fresh}.values(), key=lambda entry: entry.value or 0)
        return fresh[-1]

    def lacking(self, day: date) -> list[Message]:
        """What is said of the readings that could cut the ration, and are old or missing."""
        said = []
        for kind in (EntryKind.OXYGEN_MG_L, EntryKind.MOULTING_PERCENT, EntryKind.LEFTOVER_PERCENT):
            latest = self.latest(kind, day)
            if not latest:
                said.append(tr("{kind}: there is no reading, so nothing is taken off.", kind=KIND_NAMES[kind]))
            elif (day - latest.day).days > FRESH_DAYS[kind]:
                values = {"kind": KIND_NAMES[kind], "day": latest.day}
                said.append(tr("{kind}: the reading of {day} is too old, so nothing is taken off.", **values))
        return said
