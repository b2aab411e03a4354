"""The day's readings, of one pond or of all at once."""

from collections.abc import Sequence
from datetime import date

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.serve.farm import requested_pond
from crabmap.serve.forms import blaming, refusal, typed
from crabmap.serve.record import flash_entry, today_in, typed_day, typed_entry
from crabmap.serve.state import app_state
from crabmap.wiring.record import log_ponds
from maps.farm.record import checked_entry, describe_amount
from maps.ponds.pond import Pond
from maps.store.entries import EntryKind, PondEntry

routes = Blueprint("readings", __name__)
_KINDS = (EntryKind.WATER_C, EntryKind.OXYGEN_MG_L, EntryKind.LEFTOVER_PERCENT)


@routes.route("/ponds/readings", methods=["GET", "POST"])
def page() -> ResponseReturnValue:
    """A field is named KIND:POND, or KIND alone for every pond of the form. With `pond`, the form has only that one."""
    if "pond" in request.args:
        book, only = requested_pond()
        ponds = [only]
        back = url_for("farm.pond", pond=only.name)
    else:
        book = app_state().farm()
        ponds = book.index.ponds
        back = url_for("farm.page")
    if not ponds:
        return redirect(back, 303)
    today = today_in(ponds[0])
    values = {
        "names": [pond.name for pond in ponds],
        "today": today,
        "recorded": {pond.name: _by_column(book.records.get(pond.name, []), today) for pond in ponds},
        "describe_amount": describe_amount,
        "back": back,
    }
    if request.method != "POST":
        return render_template("readings.html", **values)
    try:
        with app_state().working():
            _save(ponds, today)
    except CrabmapError as error:
        return render_template("readings.html", **values, **refusal(error)), 422
    return redirect(back, 303)


def _by_column(entries: Sequence[PondEntry], day: date) -> dict[str, list[PondEntry]]:
    columns: dict[str, list[PondEntry]] = {kind.value: [] for kind in _KINDS}
    for entry in entries:
        kind = EntryKind.LEFTOVER_PERCENT if entry.kind is EntryKind.LEFTOVER_KG else entry.kind
        if entry.day == day and kind in _KINDS:
            columns[kind.value].append(entry)
    return columns


def _save(ponds: Sequence[Pond], today: date) -> None:
    _refuse_unknown_ponds(ponds)
    day = typed_day(today)
    entries = {pond.name: _typed_readings(pond.name, day, today) for pond in ponds}
    entries = {name: own for name, own in entries.items() if own}
    if not entries:
        raise CrabmapError(Code.ENTRY_INVALID, tr("Enter at least one reading."))
    log_ponds(app_state().db, entries, app_state().now_s())
    if len(ponds) == 1:
        for entry in entries[ponds[0].name]:
            flash_entry("entry_added", entry)
    else:
        flash(g.say("readings_added", day=day, readings=sum(map(len, entries.values())), ponds=len(entries)))


def _refuse_unknown_ponds(ponds: Sequence[Pond]) -> None:
    """A pond may have been renamed on another phone, and its readings must not be dropped in silence."""
    for field in request.form:
        name = field.partition(":")[2]
        if name and typed(field) and all(pond.name != name for pond in ponds):
            message = tr("{name} has been renamed or removed. Check the form, and save it again.", name=name)
            raise CrabmapError(Code.ENTRY_INVALID, message)


def _typed_readings(name: str, day: date, today: date) -> list[PondEntry]:
    readings = []
    for kind in _KINDS:
        own = f"{kind.value}:{name}"
        field = own if typed(own) else kind.value
        if typed(field):
            with blaming(field, name if field == own else ""):
                readings.append(checked_entry(typed_entry(field, kind, day), today))
    return readings
