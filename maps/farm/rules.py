"""The farm's own tables for the ration: the feeding rates, and the cuts for oxygen, moulting and leftovers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.farm.ration import RationTable, range_fault, read_table, sorted_table, usual_table
from maps.farm.record import KINDS, amount_of
from maps.store.entries import EntryKind
from maps.store.farm_settings import read_farm_setting, set_farm_setting

MAX_ROWS = 50
_RATES = "ration-rates"
_CUTS = "ration-cuts"
_BUILT_IN = "built-in"


class RationCut(NamedTuple):
    """One row of the cuts. It holds below its threshold for oxygen, and from it upwards for the others."""

    threshold: float
    percent: float
    """The part of the ration that is still given."""


Cuts = Mapping[EntryKind, Sequence[RationCut]]
USUAL_CUTS: Cuts = {
    EntryKind.OXYGEN_MG_L: [RationCut(5, 90), RationCut(4, 70), RationCut(3, 40), RationCut(2, 0)],
    EntryKind.MOULTING_PERCENT: [RationCut(10, 80), RationCut(30, 60), RationCut(60, 40)],
    EntryKind.LEFTOVER_PERCENT: [RationCut(5, 95), RationCut(10, 90), RationCut(20, 80), RationCut(40, 60)],
}
"""A rough guide, from no feeding trial."""


@dataclass(frozen=True)
class RationRules:
    """The tables by which a farm's rations are worked out."""

    own_rates: RationTable | None = None
    own_cuts: Cuts | None = None

    @property
    def rates(self) -> RationTable:
        return self.own_rates or usual_table()

    @property
    def cuts(self) -> Cuts:
        """Each kind's rows, the mildest first."""
        return self.own_cuts or USUAL_CUTS

    def cut_for(self, kind: EntryKind, reading: float) -> RationCut | None:
        """The row that a reading falls in, if that takes anything off."""
        is_oxygen = kind is EntryKind.OXYGEN_MG_L
        met = [cut for cut in self.cuts[kind] if (reading < cut.threshold) == is_oxygen]
        return met[-1] if met and met[-1].percent < 100 else None


def read_rules(connection: Connection, store_path: Path | None = None) -> RationRules:
    """The store's tables. Until the store has had rates of its own, a ration.csv beside it gives them."""
    rates = read_farm_setting(connection, _RATES)
    cuts = read_farm_setting(connection, _CUTS)
    beside = store_path and store_path.with_name("ration.csv")
    table = None
    if rates is None and beside and beside.is_file():
        table = read_table(beside)
    elif rates and rates != _BUILT_IN:
        table = RationTable(**{name: np.array(values) for name, values in rates.items()})
    return RationRules(table, cuts and {EntryKind(kind): [RationCut(*row) for row in cuts[kind]] for kind in cuts})


def set_rates(connection: Connection, table: RationTable | None) -> None:
    """Store the farm's feeding rates, or with None, go back to the built-in ones."""
    if table is None:
        set_farm_setting(connection, _RATES, _BUILT_IN)
        return
    if not (0 < len(table.waters_c) <= MAX_ROWS and 0 < len(table.weights_g) <= MAX_ROWS):
        message = tr("the table must have from 1 to {limit} rows and columns", limit=MAX_ROWS)
        raise CrabmapError(Code.RATION_TABLE_INVALID, message)
    if fault := range_fault(table, tr("the table")):
        raise CrabmapError(Code.RATION_TABLE_INVALID, fault)
    set_farm_setting(connection, _RATES, {name: values.tolist() for name, values in vars(sorted_table(table)).items()})


def set_cuts(connection: Connection, cuts: Cuts | None) -> None:
    """Store the farm's cuts, or with None, go back to the built-in ones. A kind with no rows cuts nothing."""
    stored = None if cuts is None else {kind.value: _checked(kind, cuts.get(kind, ())) for kind in USUAL_CUTS}
    set_farm_setting(connection, _CUTS, stored)


def _checked(kind: EntryKind, rows: Sequence[RationCut]) -> list[RationCut]:
    name, _, low, high, _ = KINDS[kind]
    rows = sorted((RationCut(*row) for row in rows), reverse=kind is EntryKind.OXYGEN_MG_L)
    percents = [row.percent for row in rows]
    if len({row.threshold for row in rows}) < len(rows) or len(rows) > MAX_ROWS:
        message = tr("{kind}: give at most {limit} rows, each with its own threshold", kind=name, limit=MAX_ROWS)
    elif not all(low < row.threshold <= high for row in rows):
        message = tr("{kind}: a threshold must be above 0 and at most {high}", kind=name, high=amount_of(kind, high))
    elif not all(0 <= percent <= 100 for percent in percents):
        message = tr("{kind}: the part of the ration that is given must be from 0 to 100%", kind=name)
    elif percents != sorted(percents, reverse=True):
        message = tr("{kind}: a worse reading cannot get more feed; write the part that is still given", kind=name)
    else:
        return rows
    raise CrabmapError(Code.RATION_TABLE_INVALID, message)
