"""The text of a plan, by key."""

from crabcore.translation import Translator, tr
from maps.baiting.plan import MapTrust, UnmappedDay
from maps.check.correction import LEAST_ANSWERS
from maps.export.messages import SHARED_MESSAGES, why_unmapped

_WORTH_SAYING = 0.1
"""The least loss of trust that is given a sentence."""

PLAN_MESSAGES = SHARED_MESSAGES | {
    "title": tr("Baiting plan"),
    "by_map": tr("{kg} kg for {pond}, shared by the map of {days}."),
    "evenly": tr("{kg} kg for {pond}, spread evenly."),
    "nearly_evenly": tr("{kg} kg for {pond}, spread almost evenly: the map of {days} has earned little trust."),
    "was_fed": tr("{fed} of the {kg} kg planned for {pond} was commanded."),
    "was_dry": tr("A dry run: {fed} of the {kg} kg planned for {pond} would have been fed."),
    "when": tr("Fed, in UTC"),
    "missed": tr("Planned and not commanded"),
    "kg": tr("{kg} kg"),
    "g_per_m2": tr("Feed, in g per m²"),
    "doses": tr("{mean} on average, from {low} to {high}"),
    "fed_water": tr("Water that is fed"),
    "share_of": tr("{share} of {mu} mu"),
    "surveyed": tr("Water that the map covers"),
    "trust": tr("Trust in the map"),
    "trust_one": tr("{share}, from 1 night"),
    "trust_many": tr("{share}, from {count} nights"),
    "route": tr("Route"),
    "route_is": tr("{metres} m, about {minutes} min under way"),
    "speed": tr("Boat speed"),
    "m_s": tr("{speed} m/s"),
    "feeder": tr("Feeder"),
    "rates": tr("up to {rate} kg a minute; pulsed on {share} of the lanes"),
    "hopper": tr("Hopper"),
    "one_load": tr("{kg} kg, in one load"),
    "loads": tr("{count} loads, of {kg} kg"),
    "dock": tr("Start, refill and end"),
    "mission": tr("Mission items"),
    "items": tr("{count}, of the autopilot's {limit}"),
    "too_many_items": tr("{count}: too many for the autopilot's {limit}"),
    "planned": tr("Planned"),
    "commanded": tr("Commanded"),
    "dry_run": tr("Dry run"),
    "feeding": tr("Feeding legs"),
    "transit": tr("Not feeding"),
    "not_fed": tr("No feed"),
    "about_stale": tr("The map was stale when this plan was made, and the crabs may have moved."),
    "one_night": tr("One night cannot show whether the crabs stay where they were, so the feed leans towards even."),
    "lasts": tr("The plan follows {count} nights. About {share} of the pattern lasts from night to night."),
    "lasts_little": tr("The plan follows {count} nights. Little of the pattern lasts from night to night."),
    "lasts_all": tr("The plan follows {count} nights. Nearly all of the pattern lasts from night to night."),
    "lasts_unknown": tr("The plan follows {count} nights. They show no pattern that is sure to last."),
    "faded": tr("The last survey was {days} days before this feeding, so the map has faded and the feed is more even."),
    "pull": tr("The crabs come to where the feed fell the day before. The plan leaves that out of their pattern."),
    "starter_unchecked": tr(
        "The starter model may take a stone for a crab night after night, so the feed leans towards even. "
        "Check {count} of its sightings in this pond to lift that."
    ),
    "starter_checked": tr("In the field check, {share} of the starter model's sightings in this pond were crabs."),
    "starter_doubted": tr("So the feed leans towards even."),
    "about_map": tr(
        "Weedy and unsurveyed water gets the mean. No fed water gets less than {floor} or more than {cap} times it."
    ),
    "about_even": tr("With the cameras on, this trip also surveys the pond, and the next plan can follow its map."),
    "about_unfed": tr("The boat cannot throw to {share} of the water, and the whole ration goes on the rest."),
    "about_dock": tr("Bring the boat to the start by hand: the autopilot goes there in a straight line."),
    "about_commands": tr(
        "This is what the feeder was told. Nothing weighs the feed, so a jam or an empty hopper does not show."
    ),
}


def plan_translator(language: str | None) -> Translator:
    return Translator(language or "en", PLAN_MESSAGES)


def about_trust(trust: MapTrust, say: Translator) -> list[str]:
    """Why a plan follows its map as far as it does."""
    count = len(trust.nights)
    if count == 1:
        lines = [say("one_night")]
    elif trust.lasting_share is None:
        lines = [say("lasts_unknown", count=count)]
    else:
        tenths = round(10 * trust.lasting_share)
        key = {0: "lasts_little", 10: "lasts_all"}.get(tenths, "lasts")
        lines = [say(key, count=count, share=f"{tenths / 10:.0%}")]
    if trust.age_days > 1 and trust.age_share < 1 - _WORTH_SAYING:
        lines.append(say("faded", days=trust.age_days))
    if trust.pull:
        lines.append(say("pull"))
    if trust.starter_share > _WORTH_SAYING:
        if trust.starter_precision is None:
            lines.append(say("starter_unchecked", count=LEAST_ANSWERS))
        else:
            doubted = [say("starter_doubted")] * (trust.starter_precision < 1 - _WORTH_SAYING / 2)
            lines.append(say.joined([say("starter_checked", share=f"{trust.starter_precision:.0%}"), *doubted]))
    return lines


def about_unmapped(unmapped: UnmappedDay | None, say: Translator) -> list[str]:
    """Why a plan could not follow the latest survey day, if it could not."""
    if not unmapped:
        return []
    return [say.joined([say("too_little", days=unmapped.day), *why_unmapped(unmapped.cause, say)])]
