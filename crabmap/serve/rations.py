"""The ration's tables: the feeding rates, and the cuts for oxygen, moulting and leftovers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.serve.forms import blaming, refusal, upload_folder, uploaded
from crabmap.serve.state import app_state
from maps.farm.numbers import Unit, parse_number
from maps.farm.ration import RationTable, read_table
from maps.farm.record import KINDS
from maps.farm.rules import USUAL_CUTS, Cuts, RationCut, RationRules, read_rules, set_cuts, set_rates
from maps.store.database import editing, reading

routes = Blueprint("rations", __name__)
_Cells = list[list[str]]
"""A table as its form shows it, row by row. Each cell is a field with the table's name."""
_RATES = "rates"


@routes.get("/ponds/rations")
def page(error: CrabmapError | None = None) -> str:
    try:
        with app_state().working(), reading(app_state().db) as connection:
            rules = read_rules(connection, app_state().path)
    except CrabmapError as unreadable:
        if unreadable.code is not Code.RATION_TABLE_INVALID:
            raise
        rules = RationRules()  # saving any rates takes the place of a faulty ration.csv
        error = error or unreadable
    rates = rules.rates
    tables = {kind.value: _as_cells(rows) for kind, rows in rules.cuts.items()}
    tables[_RATES] = _as_cells([[None, *rates.weights_g], *np.column_stack([rates.waters_c, rates.percents])])
    shown: dict[str, Any] = {
        name: _posted(name) if f"{name}_columns" in request.form else tables[name] for name in tables
    }
    return render_template(
        "rations.html",
        rates=shown.pop(_RATES),
        cuts=shown,
        own_rates=rules.own_rates is not None,
        own_cuts=rules.own_cuts is not None,
        faulty="cuts" if request.endpoint == "rations.save_cuts" else _RATES,
        **(refusal(error) if error else {}),
    )


def _as_cells(rows: Iterable[Iterable[float | None]]) -> _Cells:
    return [["" if value is None else f"{value:.6g}" for value in row] for row in rows]


def _posted(name: str) -> _Cells:
    cells = [cell.strip() for cell in request.form.getlist(name)]
    columns = request.form.get(f"{name}_columns", 0, type=int)
    if columns < 1 or len(cells) % columns or (name == _RATES and not cells) or (name != _RATES and columns != 2):
        abort(400)
    return [cells[first : first + columns] for first in range(0, len(cells), columns)]


@routes.post("/ponds/rations/rates")
def save_rates() -> ResponseReturnValue:
    try:
        with app_state().working():
            table = None if "built_in" in request.form else _loaded_rates() if request.files else _typed_rates()
            with editing(app_state().db) as connection:
                set_rates(connection, table)
    except CrabmapError as error:
        return page(error), 422
    flash(g.say("rates_saved" if table else "rates_restored"))
    return redirect(url_for(".page"), 303)


def _loaded_rates() -> RationTable:
    with upload_folder() as folder:
        if not (files := uploaded("table", folder)):
            raise CrabmapError(Code.OPTION_INVALID, tr("Choose a file."))
        return read_table(files[0])


def _typed_rates() -> RationTable:
    """A row or a column that is all blank is left out."""
    cells = _posted(_RATES)
    rows = [row for row in range(1, len(cells)) if any(cells[row])]
    columns = [column for column in range(1, len(cells[0])) if any(each[column] for each in cells)]
    return RationTable(
        np.array([_number(_RATES, cells, row, 0, "c") for row in rows]),
        np.array([_number(_RATES, cells, 0, column, "g") for column in columns]),
        np.array([[_number(_RATES, cells, row, column, "%") for column in columns] for row in rows]),
    )


@routes.post("/ponds/rations/cuts")
def save_cuts() -> ResponseReturnValue:
    try:
        cuts = None if "built_in" in request.form else _typed_cuts()
        with app_state().working(), editing(app_state().db) as connection:
            set_cuts(connection, cuts)
    except CrabmapError as error:
        return page(error), 422
    flash(g.say("cuts_saved" if cuts else "cuts_restored"))
    return redirect(url_for(".page"), 303)


def _typed_cuts() -> Cuts:
    cuts = {}
    for kind in USUAL_CUTS:
        cells = _posted(kind.value)
        cuts[kind] = [
            RationCut(_number(kind.value, cells, row, 0, KINDS[kind].unit), _number(kind.value, cells, row, 1, "%"))
            for row in range(len(cells))
            if any(cells[row])
        ]
    return cuts


def _number(name: str, cells: Sequence[Sequence[str]], row: int, column: int, unit: Unit) -> float:
    with blaming(f"{name} {row} {column}"):
        return parse_number(cells[row][column], unit)
