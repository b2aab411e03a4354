"""Ponds that have only the farmer's own rations, and the page on a boat that lies in them."""

import html
import re
from datetime import date
from types import SimpleNamespace

from werkzeug.datastructures import MultiDict

from crabcore.times import iso_utc
from crabmap.serve.state import AppState
from edge.ipc.status import FixStatus
from maps.store.database import writing
from maps.store.entries import EntryKind, PondEntry, add_entry
from maps.store.ponds import add_pond
from tests.support.baiting import pond_of
from tests.support.loop_server import STATUS
from tests.support.rig import wait_for
from tests.support.stores import PLANE, START_S
from tests.support.wire import settings_file

FIRST_DAY = date(2026, 6, 1)
"""The farm day of `START_S`, which is nine in the evening."""


def ponds_with_rations(folder, waters_m, rations_kg):
    with writing(db := folder / "crabs.db") as connection:
        for name, water_m in waters_m.items():
            add_pond(connection, pond_of(water_m, name=name))
        for name, kg in rations_kg.items():
            add_entry(connection, name, PondEntry(FIRST_DAY, EntryKind.RATION_KG, kg))
    return db


class PageOnBoat:
    """The page, with a loop's status that the test sets. `feeder` may be a `FeedingBoat`, for its real state."""

    def __init__(self, visit, monkeypatch, db, language="en"):
        self.db, self.place_m, self.speed_m_s, self.time_s, self.feeder = db, None, 0.0, 0.0, None
        monkeypatch.setattr(AppState, "status", lambda _: self.status())
        monkeypatch.setattr("crabmap.serve.onboard._cached_status", lambda *_: self.status())
        monkeypatch.setattr("time.time", lambda: START_S + self.time_s)
        self.client = visit(db, settings_file(db.parent), language=language)

    def status(self):
        changes = {"fix": None, "time_utc": iso_utc(START_S + self.time_s), "problems": {}}
        if self.place_m is not None:
            changes["fix"] = fix_at(self.place_m, speed_m_s=self.speed_m_s)
        idle = STATUS.feeding.model_copy(update={"mode": "on", "state": "no-plan", "feeding_id": None})
        return STATUS.model_copy(update=changes | {"feeding": self.feeder.control.status() if self.feeder else idle})

    def offer(self, **query):
        """The offer once it is ready, with its `text`, and the `form` that its button would send to `action`."""
        self.client.get("/")

        def settled():
            parts = self.client.get("/feed/offer", query_string=query).json
            return parts["kind"] not in ("reading", "planning") and parts

        parts = wait_for(settled)
        fields = re.findall(r'<input type="hidden" name="(\w+)" value="(.*?)">', parts["offer"])
        action = re.search(r'formaction="(.*?)"', parts["offer"])
        form = MultiDict([(name, html.unescape(value)) for name, value in fields])
        return SimpleNamespace(**parts, text=text_of(parts["offer"]), form=form, action=action and action[1])

    def use(self, offer):
        return text_of(self.client.post(offer.action, data=offer.form, follow_redirects=True).text)


def fix_at(place_m, quality="standalone", speed_m_s=0.0):
    lat, lon = PLANE.lat_lon(place_m.real, place_m.imag)
    return FixStatus(lat=lat, lon=lon, quality=quality, speed_m_s=speed_m_s)


def text_of(markup):
    """The words that a person sees."""
    markup = re.sub(r"<(script|style)\b.*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())
