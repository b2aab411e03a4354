"""The farm's page, with all its ponds, and each pond's own page."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.serve.forms import refusal
from crabmap.serve.ponds import form_values
from crabmap.serve.state import app_state
from maps.density.days import number_of
from maps.export.farm_map import farm_map_svg
from maps.export.growth_chart import growth_caption, growth_chart
from maps.export.numbers import format_mu
from maps.farm.daily_ration import AttentionItem
from maps.farm.production import production_of
from maps.farm.ration import kg_text
from maps.farm.record import KIND_NAMES, describe_amount
from maps.farm.status import FarmBook, PondStatus
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.entries import EntryKind
from maps.store.ponds import pond_named

routes = Blueprint("farm", __name__)
ENTRIES_AT_ONCE = 20


@routes.context_processor
def _template_helpers() -> dict[str, Any]:
    return {"kg_text": lambda kg: kg_text(kg) if kg else "0"}


@routes.errorhandler(CrabmapError)
def _to_broken_table(error: CrabmapError) -> ResponseReturnValue:
    """A faulty ration.csv beside the store is mended on the tables' page, to which only this tab leads."""
    if error.code is Code.RATION_TABLE_INVALID:
        return redirect(url_for("rations.page"), 303)
    return render_template("trouble.html", **refusal(error)), 422


@routes.get("/ponds")
def page() -> str:
    state = app_state()
    with state.working():
        book = state.farm()
        now_s = state.now_s()
        statuses = [book.status(pond, now_s) for pond in book.index.ponds]
    is_urgent = {each.pond.name: each.attention[0].urgent for each in statuses if each.attention}
    ponds = [each.pond for each in statuses]
    return render_template(
        "farm.html",
        statuses=statuses,
        is_urgent=is_urgent,
        common=_common_attention(statuses),
        yesterday_kg={each.pond.name: _yesterday_kg(book, each) for each in statuses},
        farm_map=farm_map_svg(ponds, g.say.language, is_urgent, lambda name: url_for(".pond", pond=name)),
        **form_values(book.index),
    )


def _common_attention(statuses: Sequence[PondStatus]) -> list[AttentionItem]:
    """What holds for every pond, such as an old temperature, is said once and not forty times."""
    if len(statuses) < 2:
        return []
    return [item for item in statuses[0].attention if all(item in other.attention for other in statuses)]


def _yesterday_kg(book: FarmBook, status: PondStatus) -> float:
    """Today's feed is 0 until the evening, so it says little by itself."""
    day = status.day - timedelta(1)
    by_hand = (entry.value or 0 for entry in status.entries if entry.day == day and entry.kind is EntryKind.HAND_FED_KG)
    number = number_of(day)
    return sum(by_hand) + sum(feeding.kg_by_day.get(number, 0) for feeding in book.index.feedings_in(status.pond))


@routes.get("/pond")
def pond() -> str:
    book, found = requested_pond()
    with app_state().working():
        status = book.status(found, app_state().now_s())
        production = production_of(status.entries, status.growth, book.index.feedings_in(found), None, status.day)
    return render_template(
        "pond.html",
        status=status,
        name=found.name,
        mu=format_mu(found.area_m2),
        production=production,
        chart=growth_chart(status.growth, g.say.language),
        chart_caption=growth_caption(status.growth),
        kind_names=KIND_NAMES,
        describe_amount=describe_amount,
        **_record_page(status),
    )


def _record_page(status: PondStatus) -> dict[str, Any]:
    """A season has dozens of pages, so each can be chosen by its latest day."""
    latest_first = status.entries[::-1]
    page_days = [entry.day for entry in latest_first[::ENTRIES_AT_ONCE]]
    number = max(min(request.args.get("page", 1, type=int), len(page_days)), 1)
    entries = latest_first[(number - 1) * ENTRIES_AT_ONCE : number * ENTRIES_AT_ONCE]
    return {"entries": entries, "page": number, "pages": len(page_days), "page_days": page_days}


def requested_pond() -> tuple[FarmBook, Pond]:
    """The farm, and the pond that the URL names."""
    with app_state().working():
        book = app_state().farm()
        with reading(app_state().db) as connection:
            return book, pond_named(connection, request.args["pond"])
