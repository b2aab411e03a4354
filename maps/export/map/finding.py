"""A map in words: the sentence on top, the figures under it, and how to read them."""

import math
from collections.abc import Sequence
from dataclasses import asdict

from crabcore.intervals import Interval
from crabcore.translation import Translator
from maps.check.correction import FieldCheck
from maps.density.density_map import DensityMap
from maps.geo import MU_M2
from maps.store.models import CountingModel

_WHOLE = 0.995
_MOST_MODELS = 3


def finding(density_map: DensityMap, say: Translator) -> str:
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
    where = pond.name if share >= _WHOLE else say("part_of", share=_percent(share), pond=pond.name)
    if not density_map.crabs_seen and not total.estimate:
        return say("none_seen", where=where, high=f"{total.high:,.0f}")
    pattern = say("gathered" if density_map.cells.hot.any() else "not_gathered")
    return say("total", total=_range(total, say), where=where, pattern=pattern)


def figures(density_map: DensityMap, say: Translator) -> list[tuple[str, str]]:
    pond = density_map.pond
    rows = []
    if mean := density_map.mean_per_m2:
        rows += [(say("per_mu"), _range(mean.times(MU_M2), say)), (say("per_m2"), _range(mean, say, ".2f"))]
    if stock := density_map.stock:
        rows.append((say("stock", share=_percent(density_map.visible_fraction or 1)), _range(stock, say)))
    if pond and (change := density_map.change):
        total = (
            Interval(*(-each for each in (change.total.estimate, change.total.high, change.total.low)))
            if change.direction < 0
            else change.total
        )
        said = say(
            {1: "rose", -1: "fell", 0: "steady"}[change.direction],
            crabs=_range(total, say, ",.0f" if change.direction else "+,.0f"),
        )
        if (share := change.shared_m2 / pond.area_m2) < _WHOLE:
            said = say("shared", change=said, share=_percent(share))
        rows.append((say("since", day=change.since), said))
    if density_map.area_viewed_m2:
        rows.append(
            (
                say("seen"),
                say("seen_on", crabs=f"{density_map.crabs_seen:,}", area=f"{density_map.area_viewed_m2:,.0f}"),
            )
        )
        rows += check_figures(density_map, say)
    rows += counting_figures(density_map, say)
    if density_map.total:
        viewed = _percent(density_map.viewed_share)
        surveyed = _percent(density_map.surveyed_share)
        rows.append((say("rests_on"), say("shares", viewed=viewed, surveyed=surveyed)))
    if density_map.days:
        rows.append((say("survey_day"), say("trips", days=_days(density_map, say), count=density_map.surveys)))
    if pond:
        rows.append((say("pond"), say("pond_area", name=pond.name, mu=f"{pond.area_m2 / MU_M2:,.1f}")))
    return rows


def counting_figures(density_map: DensityMap, say: Translator) -> list[tuple[str, str]]:
    """How well the bottom was seen, and by which models."""
    rows = []
    if (share := density_map.seen_share) is not None:
        rows.append((say("how_seen"), say("seen_of", share=_percent(share), area=f"{density_map.area_passed_m2:,.0f}")))
    elif density_map.area_viewed_m2:
        rows.append((say("how_seen"), say("seen_unknown")))
    return rows + model_figures(density_map.models, say)


def model_figures(models: Sequence[CountingModel], say: Translator) -> list[tuple[str, str]]:
    def named(model: CountingModel) -> str:
        if model.is_starter is None:
            return model.label
        return say("is_starter" if model.is_starter else "not_starter", model=model.label)

    names = [named(model) for model in sorted(models, key=lambda model: not model.is_starter)]
    if len(names) > _MOST_MODELS:
        names[_MOST_MODELS:] = [say("more_models", count=len(names) - _MOST_MODELS)]
    return [(say("counted_by"), " + ".join(names))] if names else []


def why_unmapped(cause: str | None, say: Translator) -> list[str]:
    """The cause and its remedy, if there is one that this version knows."""
    if not cause or f"remedy {cause}" not in say.all:
        return []
    return [say("main_cause", cause=say(cause).lower(), remedy=say(f"remedy {cause}"))]


def as_sentences(rows: Sequence[tuple[str, str]], say: Translator) -> list[str]:
    return [say("sentence", text=say("row", label=label, value=value)) for label, value in rows]


def check_state(check: FieldCheck, say: Translator) -> str:
    state = "checked" if check.correction else "check_begun" if check.sightings + check.stretches else "not_checked"
    return say(state, sightings=check.sightings, stretches=check.stretches)


def check_figures(density_map: DensityMap, say: Translator) -> list[tuple[str, str]]:
    rows = [(say("field_check"), check_state(density_map.check, say))]
    if correction := density_map.check.correction:
        shares = {"precision": correction.precision, "recall": correction.recall}
        rows += [(say(name), _range(interval, say, ".0%")) for name, interval in shares.items() if interval]
        if correction.stated_chance < _WHOLE:
            rows.append((say("stated_chance"), f"{correction.stated_chance:.0%}"))
        if correction.factor:
            rows.append((say("factor"), _range(correction.factor, say, ".2f")))
    return rows


def description(density_map: DensityMap, say: Translator) -> str:
    """For a format that has room for one text."""
    return say.joined(
        [
            finding(density_map, say),
            *why_unmapped(density_map.unmapped_cause, say),
            say("sentence", text=check_state(density_map.check, say)),
            *as_sentences(counting_figures(density_map, say), say),
        ]
    )


def notes(density_map: DensityMap, say: Translator) -> list[str]:
    if density_map.cells.surveyed.any():
        unchecked = "about_chance" if density_map.observations.efforts["passed_m2"].any() else "about_ranges"
        ranges = "about_checked" if density_map.checked else unchecked
        compared = density_map.checked and (density_map.change or len(density_map.trend) > 1)
        keys = [ranges if density_map.pond else "about_plain", *(["about_as_counted"] if compared else [])]
        keys += ["about_mixed"] if density_map.mixes_methods else []
        return [say(key) for key in (*keys, "about_hiding")]
    last = density_map.last_effort_day
    earlier = [say("last_effort", day=last)] if last and not density_map.area_viewed_m2 else []
    return [*why_unmapped(density_map.unmapped_cause, say), say("not_zero"), *earlier]


def lost_time(density_map: DensityMap, say: Translator) -> list[tuple[str, str]]:
    gaps_s = density_map.observations.gaps_s
    return [(say(cause), say("seconds", seconds=f"{math.ceil(seconds):,}")) for cause, seconds in gaps_s.items()]


def _range(interval: Interval, say: Translator, form: str = ",.0f") -> str:
    return say("range", **{name: format(value, form) for name, value in asdict(interval).items()})


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{100 * share:.2g}%"


def _days(density_map: DensityMap, say: Translator) -> str:
    first, last = density_map.days or ("", "")
    return str(first) if first == last else say("days", first=first, last=last)
