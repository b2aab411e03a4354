"""Adding one entry to a pond's record, and correcting or removing one."""

import re
from dataclasses import replace
from datetime import date
from typing import Any

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.serve.farm import requested_pond
from crabmap.serve.forms import blaming, number, refusal, typed
from crabmap.serve.state import app_state
from crabmap.wiring.record import correct_entry, log_entries, remove_entry
from maps.density.days import date_of, farm_day, number_of
from maps.farm.numbers import parse_weights_g
from maps.farm.record import KIND_NAMES, KINDS, MAX_NOTE_LENGTH, checked_entry, describe_entry, weighing_of
from maps.ponds.pond import Pond
from maps.store.entries import EntryKind, PondEntry

routes = Blueprint("record", __name__)
_LEFTOVERS = (EntryKind.LEFTOVER_KG, EntryKind.LEFTOVER_PERCENT)
_BARE_NUMBER_END = re.compile(r"(?<=\d)(?![\d.]|\s*[^\d\s.,;、])")


def today_in(pond: Pond) -> date:
    return farm_day(app_state().now_s(), pond.water.bounds[0])


def typed_day(today: date) -> date:
    """The day in the form. A form that leaves it blank means today, however long it has lain open."""
    with blaming("day"):
        return date_of(number_of(typed("day"))) if typed("day") else today


def typed_entry(field: str, kind: EntryKind, day: date) -> PondEntry:
    """The entry whose value is in a field. Leftovers are a share or a weight, by their unit."""
    if kind in _LEFTOVERS and re.search(r"[^\d.]\Z", typed(field)):
        kind = EntryKind.LEFTOVER_PERCENT if typed(field).endswith(("%", "成")) else EntryKind.LEFTOVER_KG
    return PondEntry(day, kind, number(field, unit=KINDS[kind].unit))


def flash_entry(key: str, entry: PondEntry) -> None:
    flash(g.say(key, day=entry.day, entry=describe_entry(entry)))


@routes.route("/pond/entry", methods=["GET", "POST"])
def entry() -> ResponseReturnValue:
    """The form for a new entry of the URL's `kind`, or for the entry with its `id`."""
    book, pond = requested_pond()
    old = next((each for each in book.records.get(pond.name, []) if each.id == request.args.get("id")), None)
    if "id" in request.args and not old:  # as after a second tap on Remove
        flash(g.say("entry_gone"), "warning")
        return _back_to(pond)
    if not old and request.args.get("kind") not in tuple(EntryKind):
        abort(404)
    kind = old.kind if old else EntryKind(request.args["kind"])
    values = {"name": pond.name, "kind": kind.value, "title": KIND_NAMES[kind], "old": old, "longest": MAX_NOTE_LENGTH}
    if request.method != "POST":
        return render_template("entry.html", was=_fields_of(old) if old else {"day": today_in(pond)}, **values)
    try:
        with app_state().working():
            _save(pond, kind, old)
    except CrabmapError as error:
        return render_template("entry.html", was=request.form, **values, **refusal(error)), 422
    return _back_to(pond)


def _back_to(pond: Pond) -> ResponseReturnValue:
    return redirect(url_for("farm.pond", pond=pond.name, page=request.args.get("page")), 303)


def _fields_of(old: PondEntry) -> dict[str, Any]:
    figures = {"value": old.value, "weighed": old.weighed, "weight_kg": old.weight_kg}
    fields = {name: f"{figure:.10g}" for name, figure in figures.items() if figure is not None}
    unit = "kg" if old.kind is EntryKind.LEFTOVER_KG else ""
    return fields | {"day": old.day, "note": old.note, "source": "mean", "value_unit": unit}


def _save(pond: Pond, kind: EntryKind, old: PondEntry | None) -> None:
    state = app_state()
    if old and "remove" in request.form:
        flash_entry("entry_removed", remove_entry(state.db, pond.name, old.id))
        return
    today = today_in(pond)
    day = typed_day(today)
    with blaming("day"):
        checked_entry(PondEntry(day, EntryKind.RATION_KG, None), today)
    new = replace(_figures(kind, day, old), note=request.form.get("note", ""))
    if old:
        flash_entry("entry_corrected", correct_entry(state.db, pond.name, old.id, new, state.now_s()))
        return
    entries = [new]
    if kind is EntryKind.STOCKED and typed("weight_g"):
        entries.append(typed_entry("weight_g", EntryKind.WEIGHT_G, day))
    for each in log_entries(state.db, pond.name, entries, state.now_s()):
        flash_entry("entry_added", each)


def _figures(kind: EntryKind, day: date, old: PondEntry | None) -> PondEntry:
    if kind is EntryKind.WEIGHT_G:
        return _weighing(day, old)
    if kind is EntryKind.HARVESTED:
        crabs = number("value", unit="crabs") if typed("value") else None
        return PondEntry(day, kind, crabs, weight_kg=number("weight_kg") if typed("weight_kg") else None)
    if kind is EntryKind.RATION_KG and "suggested" in request.form:
        return PondEntry(day, kind, None)
    return typed_entry("value", kind, day)


def _weighing(day: date, old: PondEntry | None) -> PondEntry:
    if request.form.get("source") == "each":
        with blaming("weights"):
            return weighing_of(day, _typed_weights_g())
    weighing = typed_entry("value", EntryKind.WEIGHT_G, day)
    weighed = number("weighed", unit="crabs") if typed("weighed") else None
    if weighed is not None and not weighed.is_integer():
        with blaming("weighed"):
            raise CrabmapError(Code.ENTRY_INVALID, tr("The number weighed must be a whole number."))
    spread_g = old.spread_g if old and old.value == weighing.value else None
    return replace(weighing, weighed=None if weighed is None else int(weighed), spread_g=spread_g)


def _typed_weights_g() -> list[float]:
    text = typed("weights")
    weights_g = parse_weights_g(text)
    if not weights_g:
        raise CrabmapError(Code.ENTRY_INVALID, tr("Enter each crab's weight, with spaces between them."))
    return parse_weights_g(_BARE_NUMBER_END.sub("两", text)) if request.form.get("unit") == "两" else weights_g
