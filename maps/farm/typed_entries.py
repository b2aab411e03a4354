"""Entries from the figures that a farmer types. A field is named as its kind is, or is a detail of one."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.farm.numbers import Unit, parse_number, parse_weights_g
from maps.farm.record import KIND_NAMES, KINDS, weighing_of
from maps.store.entries import EntryKind, PondEntry

_DETAILS = {"harvested_kg": EntryKind.HARVESTED, "weighed": EntryKind.WEIGHT_G, "weights_g": EntryKind.WEIGHT_G}
_AUTOMATIC = ("auto", "自动")


def typed_entries(day: date, typed: Mapping[str, str], note: str = "") -> list[PondEntry]:
    """One entry for each kind that has a field. They are not checked yet."""
    if {"leftover_kg", "leftover_percent"} <= typed.keys():
        raise CrabmapError(Code.ENTRY_INVALID, tr("give the feed left over in kg or as a share, but not both"))
    kinds = {_kind_of(field) for field in typed}
    return [_filled(PondEntry(day, kind, None, note=note), typed) for kind in EntryKind if kind in kinds]


def amended(entry: PondEntry, typed: Mapping[str, str], day: date | None, note: str | None) -> PondEntry:
    """An entry with what is given in the place of what it had. Figures of another kind make it one of that kind."""
    kinds = {_kind_of(field) for field in typed}
    if len(kinds) > 1 or not (kinds or day or note is not None):
        raise CrabmapError(Code.ENTRY_INVALID, tr("to correct an entry, give one figure, a date or a note"))
    kind = kinds.pop() if kinds else entry.kind
    kept = entry if kind is entry.kind else PondEntry(entry.day, kind, None, note=entry.note)
    return _filled(replace(kept, day=day or kept.day, note=kept.note if note is None else note), typed)


def _kind_of(field: str) -> EntryKind:
    return _DETAILS.get(field) or EntryKind(field)


def _filled(entry: PondEntry, typed: Mapping[str, str]) -> PondEntry:
    kind = entry.kind
    own = {field: text for field, text in typed.items() if _kind_of(field) is kind}
    if "weights_g" in own:
        weights_g = parse_weights_g(own["weights_g"])
        if len(own) > 1 or not weights_g:
            raise CrabmapError(Code.ENTRY_INVALID, tr("give each crab's weight, or their mean, but not both"))
        return weighing_of(entry.day, weights_g, entry.note)
    if kind is EntryKind.RATION_KG and own.get(kind.value, "").strip().lower() in _AUTOMATIC:
        return replace(entry, value=None)
    if kind.value in own:
        entry = replace(entry, value=_number(kind, own[kind.value], KINDS[kind].unit), spread_g=None)
    if "harvested_kg" in own:
        entry = replace(entry, weight_kg=_number(kind, own["harvested_kg"], "kg"))
    if "weighed" in own:
        entry = replace(entry, weighed=round(_number(kind, own["weighed"], "crabs")))
    return entry


def _number(kind: EntryKind, text: str, unit: Unit) -> float:
    try:
        return parse_number(text, unit)
    except CrabmapError as error:
        raise CrabmapError(error.code, tr("{label}: {value}", label=KIND_NAMES[kind], value=error)) from error
