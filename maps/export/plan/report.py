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
from maps.export.map.finding import as_sentences, model_figures
from maps.export.map.tables import FeatureTable, model_columns
from maps.export.plan.messages import about_unmapped, plan_translator
from maps.geo import MU_M2
from maps.records import FeedRecord

_WELL_FED_SHARE = 0.9


class PlanReport:
    def __init__(self, plan: Plan, fed: Sequence[FeedRecord] | None = None) -> None:
        """A dry run is shown only where nothing was really fed."""
        self.plan = plan
        self.dry_run = bool(fed) and all(row.dry_run for row in fed or ())
        self.fed = None if fed is None else [row for row in fed if row.dry_run == self.dry_run]

    @cached_property
    def fed_kg(self) -> np.ndarray:
        """By leg."""
        rows = self.fed or []
        return (
            np.bincount(np.array([row.leg for row in rows], int), [row.kg for row in rows], len(self.plan.legs)) * 1.0
        )

    @cached_property
    def water_m2(self) -> np.ndarray:
        return np.array([leg.water_m2 for leg in self.plan.legs])

    @property
    def g_per_m2(self) -> np.ndarray:
        """NaN on a transit."""
        return np.asarray(1000 * self.plan.bait_kg / np.where(self.water_m2 > 0, self.water_m2, np.nan))

    @property
    def kg_per_min(self) -> np.ndarray:
        return np.asarray(60 * self.plan.bait_kg / self.plan.durations_s)

    @property
    def seen_shares(self) -> np.ndarray:
        """By leg, with NaN where it is unknown."""
        return np.array([leg.seen_share for leg in self.plan.legs], float)

    @property
    def fed_share(self) -> float:
        return min(float(self.plan.fed_m.area) / self.plan.pond.area_m2, 1)

    def finding(self, say: Translator) -> str:
        plan = self.plan
        named = {"kg": _kg(plan.ration_kg), "pond": plan.pond_name}
        if self.fed is not None:
            return say("was_dry" if self.dry_run else "was_fed", fed=_kg(self.fed_kg.sum()), **named)
        return say("by_map", days=_span(say, *plan.map_days), **named) if plan.map_days else say("evenly", **named)

    def figures(self, say: Translator) -> list[tuple[str, str]]:
        plan = self.plan
        rows = {}
        lengths_m = plan.lengths_m
        loads_kg = plan.loads_kg
        feeding = plan.bait_kg > 0
        if self.fed is not None:
            times = [f"{utc_datetime(row.start_s):%Y-%m-%d %H:%M}" for row in self.fed[:1] + self.fed[-1:]]
            missed = say("missed"), say("kg", kg=_kg(max(plan.ration_kg - self.fed_kg.sum(), 0)))
            when = [(say("when"), _span(say, *times))] if times else []
            return [*when, missed, *self.counting_figures(say)]
        rows["hopper"] = say(
            "loads" if plan.refills else "one_load",
            count=len(loads_kg),
            kg=("，" if say.language == "zh" else ", ").join(map(_kg, loads_kg)),
        )
        if self.water_m2.any():
            doses = 1000 * plan.ration_kg / self.water_m2.sum(), np.nanmin(self.g_per_m2), np.nanmax(self.g_per_m2)
            mean, low, high = (f"{each:,.{1 if doses[0] >= 1 else 2}f}" for each in doses)
            rows["g_per_m2"] = mean if low == high else say("doses", mean=mean, low=low, high=high)
        rows["fed_water"] = say("share_of", share=f"{self.fed_share:.0%}", mu=f"{plan.pond.area_m2 / MU_M2:,.1f}")
        if plan.map_days:
            rows["surveyed"] = f"{plan.surveyed_share:.0%}"
        rows["route"] = say(
            "route_is", metres=f"{lengths_m.sum():,.0f}", minutes=math.ceil(plan.durations_s.sum() / 60)
        )
        speeds = sorted(leg.speed_m_s for leg in plan.legs)
        rows["speed"] = say("m_s", speed=_span(say, f"{speeds[0]:g}", f"{speeds[-1]:g}"))
        pulsed = np.average(self.kg_per_min[feeding] < plan.settings.min_kg_per_min, weights=lengths_m[feeding])
        rows["feeder"] = say("rates", rate=f"{self.kg_per_min.max():.2f}", share=f"{pulsed:.0%}")
        rows["dock"] = "{:.6f}, {:.6f}".format(*plan.places[0])
        count = len(Mission(plan).items)
        limit = plan.settings.max_mission_items
        rows["mission"] = say("items" if count <= limit else "too_many_items", count=count, limit=limit)
        return [(say(key), value) for key, value in rows.items()] + self.counting_figures(say)

    def counting_figures(self, say: Translator) -> list[tuple[str, str]]:
        share = self.plan.seen_share
        seen = [] if share is None else [(say("how_seen"), f"{share:.0%}")]
        return seen + model_figures(self.plan.models, say)

    def description(self, say: Translator) -> str:
        """For a format that has room for one text."""
        counting = as_sentences(self.counting_figures(say), say)
        return say.joined([self.finding(say), *about_unmapped(self.plan.unmapped, say), *counting])

    def notes(self, say: Translator) -> list[str]:
        plan = self.plan
        settings = self.plan.settings
        if self.fed is not None:
            return [say("about_commands")]
        basis = (
            say("about_map", floor=f"{settings.floor:g}", cap=f"{settings.cap:g}")
            if plan.map_days
            else say("about_even")
        )
        stale = [say("about_stale")] if plan.map_stale else []
        unfed = [say("about_unfed", share=f"{1 - self.fed_share:.0%}")] if self.fed_share < _WELL_FED_SHARE else []
        return [*about_unmapped(plan.unmapped, say), *stale, *unfed, basis, say("about_dock")]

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
            "surveyed_share": round(plan.surveyed_share, 4),
            "spread_width_m": plan.settings.spread_width_m,
            "fed_share": round(self.fed_share, 4),
            "length_m": round(float(plan.lengths_m.sum()), 1),
            "duration_s": round(float(plan.durations_s.sum())),
            **plan.counting_summary(),
        }

    def table(self, language: str) -> FeatureTable:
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
            **({} if self.fed is None else {"dry_run_kg" if self.dry_run else "fed_kg": self.fed_kg.round(7)}),
            "pond": np.full(count, plan.pond_name, object),
            "seen_share": self.seen_shares,
            **model_columns(plan.models, count),
        }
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


def _kg(kg: float) -> str:
    return f"{round(kg, 1 if kg >= 10 else 2):g}"


def _span(say: Translator, first: object, last: object) -> str:
    return str(first) if first == last else say("days", first=first, last=last)
