"""The text of a plan, by key."""

from crabcore.translation import Translator, tr
from maps.baiting.plan import UnmappedDay
from maps.export.messages import SHARED_MESSAGES, why_unmapped

PLAN_MESSAGES = SHARED_MESSAGES | {
    "title": tr("Baiting plan"),
    "by_map": tr("{kg} kg for {pond}, shared by the map of {days}."),
    "evenly": tr("{kg} kg for {pond}, spread evenly."),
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


def about_unmapped(unmapped: UnmappedDay | None, say: Translator) -> list[str]:
    """Why a plan could not follow the latest survey day, if it could not."""
    if not unmapped:
        return []
    return [say.joined([say("too_little", days=unmapped.day), *why_unmapped(unmapped.cause, say)])]
