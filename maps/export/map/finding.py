"""A map in words: the sentence on top, the figures under it, and how to read them."""

import math
from dataclasses import asdict

from crabcore.intervals import Interval
from crabcore.translation import Translator
from maps.check.correction import FieldCheck
from maps.density.density_map import DensityMap
from maps.density.history import DensityChange
from maps.export.messages import as_sentences, model_figures, span_text, why_unmapped
from maps.export.numbers import format_mu, format_percent
from maps.geo import MU_M2
from maps.ponds.pond import Pond

_WHOLE = 0.995


def finding(density_map: DensityMap, say: Translator) -> str:
    """The map's headline."""
    pond = density_map.pond
    total = density_map.total
    if not density_map.days:
        return say("no_survey")
    if density_map.density_per_m2 is None:
        return say("no_effort", days=_days(density_map, say))
    if not density_map.cells.surveyed.any():
        return say("too_little", days=_days(density_map, say))
    if not pond or not total:
        density = density_map.corrected_per_m2 if density_map.checked else density_map.density_per_m2
        return say("plain", density=f"{density:.2f}")
    share = density_map.surveyed_share
    where = pond.name if share >= _WHOLE else say("part_of", share=format_percent(share), pond=pond.name)
    if not density_map.crabs_seen and not total.estimate:
        return say("none_seen", where=where, high=f"{total.high:,.0f}")
    pattern = say("gathered" if density_map.cells.hot.any() else "not_gathered")
    return say("total", total=range_text(total, say), where=where, pattern=pattern)


def figures(density_map: DensityMap, say: Translator) -> list[tuple[str, str]]:
    """The rows of the table under the map, each a label and a value."""
    pond = density_map.pond
    rows = []
    if mean := density_map.mean_per_m2:
        rows += [(say("per_mu"), range_text(mean.times(MU_M2), say)), (say("per_m2"), range_text(mean, say, ".2f"))]
    if stock := density_map.stock:
        rows.append((say("stock", share=format_percent(density_map.visible_fraction or 1)), range_text(stock, say)))
    if pond and (change := density_map.change):
        rows.append((say("since", day=change.since), change_text(change, pond, say)))
    if density_map.area_viewed_m2:
        counted = say("seen_on", crabs=f"{density_map.crabs_seen:,}", area=f"{density_map.area_viewed_m2:,.0f}")
        rows.append((say("seen"), counted))
        rows += check_figures(density_map, say)
    rows += counting_figures(density_map, say)
    if density_map.total:
        viewed = format_percent(density_map.viewed_share)
        surveyed = format_percent(density_map.surveyed_share)
        rows.append((say("rests_on"), say("shares", viewed=viewed, surveyed=surveyed)))
    if density_map.days:
        rows.append((say("survey_day"), say("trips", days=_days(density_map, say), count=density_map.surveys)))
    if pond:
        rows.append((say("pond"), say("pond_area", name=pond.name, mu=format_mu(pond.area_m2))))
    return rows


def change_text(change: DensityChange, pond: Pond, say: Translator) -> str:
    total = change.total
    if change.direction > 0:
        text = say("rose", crabs=range_text(total, say))
    elif change.direction < 0:
        text = say("fell", crabs=range_text(Interval(-total.estimate, -total.high, -total.low), say))
    else:
        text = say("steady", crabs=range_text(total, say, "+,.0f"))
    share = change.shared_m2 / pond.area_m2
    return say("shared", change=text, share=format_percent(share)) if share < _WHOLE else text


def counting_figures(density_map: DensityMap, say: Translator) -> list[tuple[str, str]]:
    """How well the bottom was seen, and by which models."""
    rows = []
    if (share := density_map.seen_share) is not None:
        rows.append(
            (say("how_seen"), say("seen_of", share=format_percent(share), area=f"{density_map.area_passed_m2:,.0f}"))
        )
    elif density_map.area_viewed_m2:
        rows.append((say("how_seen"), say("seen_unknown")))
    return rows + model_figures(density_map.models, say)


def check_state(check: FieldCheck, say: Translator) -> str:
    if check.correction:
        return say("checked", sightings=check.sightings, stretches=check.stretches)
    return say("check_begun" if check.sightings + check.stretches else "not_checked")


def check_figures(density_map: DensityMap, say: Translator) -> list[tuple[str, str]]:
    rows = [(say("field_check"), check_state(density_map.check, say))]
    if correction := density_map.check.correction:
        shares = {"precision": correction.precision, "recall": correction.recall}
        rows += [(say(name), range_text(interval, say, ".0%")) for name, interval in shares.items() if interval]
        if correction.stated_chance < _WHOLE:
            rows.append((say("stated_chance"), f"{correction.stated_chance:.0%}"))
        if correction.factor:
            rows.append((say("factor"), range_text(correction.factor, say, ".2f")))
    return rows


def description(density_map: DensityMap, say: Translator) -> str:
    """The map in one paragraph, for a format that has room for only one text."""
    return say.joined(
        [
            finding(density_map, say),
            *why_unmapped(density_map.unmapped_cause, say),
            say("sentence", text=check_state(density_map.check, say)),
            *as_sentences(counting_figures(density_map, say), say),
        ]
    )


def notes(density_map: DensityMap, say: Translator) -> list[str]:
    """How to read the map or, if there is none, why not."""
    if not density_map.cells.surveyed.any():
        lines = [*why_unmapped(density_map.unmapped_cause, say), say("not_zero")]
        if density_map.last_effort_day and not density_map.area_viewed_m2:
            lines.append(say("last_effort", day=density_map.last_effort_day))
        return lines

    if not density_map.pond:
        keys = ["about_plain"]
    elif density_map.checked:
        keys = ["about_checked"]
    elif density_map.observations.efforts["passed_m2"].any():
        keys = ["about_chance"]
    else:
        keys = ["about_ranges"]
    if density_map.checked and (density_map.change or len(density_map.trend) > 1):
        keys.append("about_as_counted")
    if density_map.mixes_methods:
        keys.append("about_mixed")
    keys.append("about_hiding")
    return [say(key) for key in keys]


def lost_time(density_map: DensityMap, say: Translator) -> list[tuple[str, str]]:
    gaps_s = density_map.observations.gaps_s
    return [(say(cause), say("seconds", seconds=f"{math.ceil(seconds):,}")) for cause, seconds in gaps_s.items()]


def range_text(interval: Interval, say: Translator, form: str = ",.0f") -> str:
    return say("range", **{name: format(value, form) for name, value in asdict(interval).items()})


def _days(density_map: DensityMap, say: Translator) -> str:
    first, last = density_map.days or ("", "")
    return span_text(first, last, say)
