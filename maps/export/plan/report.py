"""A plan, and what was commanded by it, in words and as a table."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from crabcore.times import iso_utc, utc_datetime
from crabcore.translation import Translator
from maps.baiting.missions import Mission
from maps.baiting.plan import Plan
from maps.export.messages import as_sentences, model_figures, span_text
from maps.export.numbers import format_kg, format_mu
from maps.export.plan.messages import about_trust, about_unmapped, plan_translator
from maps.export.tables import FeatureTable, model_columns
from maps.records import FeedRecord

_WELL_FED_SHARE = 0.9
_LITTLE_TRUST = 0.1


class PlanReport:
    """A plan and the feed that was commanded by it, as sentences, figures and a table.

    A dry run is shown only where nothing was really fed.
    """

    def __init__(self, plan: Plan, fed: Sequence[FeedRecord] | None = None) -> None:
        self.plan = plan
        self.dry_run = bool(fed) and all(row.dry_run for row in fed or ())
        self.fed = None if fed is None else [row for row in fed if row.dry_run == self.dry_run]

    @cached_property
    def fed_kg(self) -> np.ndarray:
        """What was commanded on each leg."""
        rows = self.fed or []
        legs = np.array([row.leg for row in rows], int)
        return np.bincount(legs, [row.kg for row in rows], len(self.plan.legs)).astype(float)

    @cached_property
    def water_m2(self) -> np.ndarray:
        return np.array([leg.water_m2 for leg in self.plan.legs])

    @property
    def g_per_m2(self) -> np.ndarray:
        """Each leg's dose, which is NaN on a transit."""
        return np.asarray(1000 * self.plan.bait_kg / np.where(self.water_m2 > 0, self.water_m2, np.nan))

    @property
    def kg_per_min(self) -> np.ndarray:
        return np.asarray(60 * self.plan.bait_kg / self.plan.durations_s)

    @property
    def seen_shares(self) -> np.ndarray:
        """How well each leg's bottom was seen, with NaN where that is unknown."""
        return np.array([leg.seen_share for leg in self.plan.legs], float)

    @property
    def fed_share(self) -> float:
        return min(float(self.plan.fed_m.area) / self.plan.pond.area_m2, 1)

    def finding(self, say: Translator) -> str:
        """The headline."""
        plan = self.plan
        values = {"kg": format_kg(plan.ration_kg), "pond": plan.pond_name}
        if self.fed is not None:
            return say("was_dry" if self.dry_run else "was_fed", fed=format_kg(self.fed_kg.sum()), **values)
        if plan.map_days:
            key = "nearly_evenly" if plan.trust and plan.trust.share < _LITTLE_TRUST else "by_map"
            return say(key, days=span_text(*plan.map_days, say), **values)
        return say("evenly", **values)

    def figures(self, say: Translator) -> list[tuple[str, str]]:
        """The rows of the table under the drawing, each a label and a value."""
        values = self._planned_figures(say) if self.fed is None else self._fed_figures(self.fed, say)
        return [(say(key), value) for key, value in values.items()] + self.counting_figures(say)

    def _fed_figures(self, fed: Sequence[FeedRecord], say: Translator) -> dict[str, str]:
        values = {}
        if fed:
            first, last = (f"{utc_datetime(row.start_s):%Y-%m-%d %H:%M}" for row in (fed[0], fed[-1]))
            values["when"] = span_text(first, last, say)
        missed_kg = max(self.plan.ration_kg - self.fed_kg.sum(), 0)
        values["missed"] = say("kg", kg=format_kg(missed_kg))
        return values

    def _planned_figures(self, say: Translator) -> dict[str, str]:
        plan = self.plan
        values = {}
        loads = [format_kg(load_kg) for load_kg in plan.loads_kg]
        if plan.refills:
            values["hopper"] = say("loads", count=len(loads), kg=("，" if say.language == "zh" else ", ").join(loads))
        else:
            values["hopper"] = say("one_load", kg=loads[0])
        if self.water_m2.any():
            values["g_per_m2"] = self._doses_text(say)
        values["fed_water"] = say("share_of", share=f"{self.fed_share:.0%}", mu=format_mu(plan.pond.area_m2))
        if plan.map_days:
            values["surveyed"] = f"{plan.surveyed_share:.0%}"
        if plan.trust:
            count = len(plan.trust.nights)
            values["trust"] = say(
                "trust_many" if count > 1 else "trust_one", share=f"{plan.trust.share:.0%}", count=count
            )

        minutes = math.ceil(plan.durations_s.sum() / 60)
        values["route"] = say("route_is", metres=f"{plan.lengths_m.sum():,.0f}", minutes=minutes)
        speeds_m_s = [leg.speed_m_s for leg in plan.legs]
        values["speed"] = say("m_s", speed=span_text(f"{min(speeds_m_s):g}", f"{max(speeds_m_s):g}", say))

        feeding = plan.bait_kg > 0
        pulsed = self.kg_per_min[feeding] < plan.settings.min_kg_per_min
        pulsed_share = np.average(pulsed, weights=plan.lengths_m[feeding])
        values["feeder"] = say("rates", rate=f"{self.kg_per_min.max():.2f}", share=f"{pulsed_share:.0%}")
        values["dock"] = "{:.6f}, {:.6f}".format(*plan.places[0])
        count = len(Mission(plan).items)
        limit = plan.settings.max_mission_items
        values["mission"] = say("items" if count <= limit else "too_many_items", count=count, limit=limit)
        return values

    def _doses_text(self, say: Translator) -> str:
        mean_g_per_m2 = 1000 * self.plan.ration_kg / self.water_m2.sum()
        form = ",.1f" if mean_g_per_m2 >= 1 else ",.2f"
        mean = format(mean_g_per_m2, form)
        low = format(np.nanmin(self.g_per_m2), form)
        high = format(np.nanmax(self.g_per_m2), form)
        return mean if low == high else say("doses", mean=mean, low=low, high=high)

    def counting_figures(self, say: Translator) -> list[tuple[str, str]]:
        share = self.plan.seen_share
        seen = [] if share is None else [(say("how_seen"), f"{share:.0%}")]
        return seen + model_figures(self.plan.models, say)

    def description(self, say: Translator) -> str:
        """The plan in one paragraph, for a format that has room for only one text."""
        counting = as_sentences(self.counting_figures(say), say)
        return say.joined([self.finding(say), *about_unmapped(self.plan.unmapped, say), *counting])

    def notes(self, say: Translator) -> list[str]:
        """What to know before feeding or, for a feeding that is over, how to read its figures."""
        if self.fed is not None:
            return [say("about_commands")]
        plan = self.plan
        lines = about_unmapped(plan.unmapped, say)
        if plan.map_stale:
            lines.append(say("about_stale"))
        if plan.trust:
            lines += about_trust(plan.trust, say)
        if self.fed_share < _WELL_FED_SHARE:
            lines.append(say("about_unfed", share=f"{1 - self.fed_share:.0%}"))
        if plan.map_days:
            lines.append(say("about_map", floor=f"{plan.settings.floor:g}", cap=f"{plan.settings.cap:g}"))
        else:
            lines.append(say("about_even"))
        lines.append(say("about_dock"))
        return lines

    def summary(self) -> dict[str, Any]:
        plan = self.plan
        return {
            "plan": plan.id,
            "created_utc": iso_utc(plan.created_s),
            "pond": plan.pond_name,
            "ration_kg": plan.ration_kg,
            "loads_kg": np.round(plan.loads_kg, 3).tolist(),
            "map_days": plan.map_days and [day.isoformat() for day in plan.map_days],
            "map_stale": plan.map_stale,
            "trust": plan.trust and plan.trust.model_dump(mode="json"),
            "surveyed_share": round(plan.surveyed_share, 4),
            "spread_width_m": plan.settings.spread_width_m,
            "fed_share": round(self.fed_share, 4),
            "length_m": round(float(plan.lengths_m.sum()), 1),
            "duration_s": round(float(plan.durations_s.sum())),
            **plan.counting_summary(),
        }

    def table(self, language: str | None) -> FeatureTable:
        """The legs, as a table of lines."""
        plan = self.plan
        count = len(self.plan.legs)
        places = np.round(plan.places, 8)
        numbers = np.arange(count)
        filled_kg = np.zeros(count)
        filled_kg[[0, *plan.refills]] = plan.loads_kg
        columns = {
            "leg": numbers,
            "kind": np.where(plan.bait_kg > 0, "feed", "transit").astype(object),
            "start_lat": places[:-1, 0],
            "start_lon": places[:-1, 1],
            "end_lat": places[1:, 0],
            "end_lon": places[1:, 1],
            "length_m": plan.lengths_m.round(3),
            "speed_m_s": np.array([leg.speed_m_s for leg in plan.legs]),
            "bait_kg": plan.bait_kg.round(7),
            "kg_per_min": self.kg_per_min.round(4),
            "duty": np.minimum(self.kg_per_min / plan.settings.min_kg_per_min, 1).round(3),
            "water_m2": self.water_m2.round(3),
            "g_per_m2": self.g_per_m2.round(4),
            "load": np.searchsorted(plan.refills, numbers, "right") + 1,
            "fill_kg": filled_kg.round(3),
        }
        if self.fed is not None:
            columns["dry_run_kg" if self.dry_run else "fed_kg"] = self.fed_kg.round(7)
        columns["pond"] = np.full(count, plan.pond_name, object)
        columns["seen_share"] = self.seen_shares
        columns |= model_columns(plan.models, count)
        lines = shapely.linestrings(np.stack([places[:-1], places[1:]], axis=1)[..., ::-1])
        return FeatureTable(
            "legs",
            "LineString",
            lines,
            columns,
            plan.pond_name,
            self.description(plan_translator(language)),
            self.summary(),
        )
