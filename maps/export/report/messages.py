"""The text of a report, by key."""

from crabcore.translation import Translator, tr
from maps.export.messages import SHARED_MESSAGES

REPORT_MESSAGES = SHARED_MESSAGES | {
    "title": tr("Farm report"),
    "week": tr("The week from {first} to {last}"),
    "season": tr("The season from {first} to {last}"),
    "ends_with_data": tr("It ends on the last day with any data."),
    "detailed": tr("{text} ({detail})"),
    "all_ponds": tr("All ponds"),
    "names": tr(", "),
    "page": tr("Page {number} of {count}"),
    "totals": tr("Totals"),
    "covers": tr("{count} of {ponds} ponds"),
    "no_record": tr("Not on record"),
    "attention": tr("Needs attention on {day}"),
    "no_attention": tr("No pond needs attention."),
    "is_urgent": tr("Urgent"),
    "not_urgent": tr("Needs attention"),
    "frames_apart": tr("The frames share one scale. The land between them is left out."),
    "table": tr("Pond by pond"),
    "charts": tr("Each pond's season"),
    # The figures
    "pond": tr("Pond"),
    "area": tr("Area"),
    "nights": tr("Nights surveyed"),
    "density": tr("Visible density, unchecked"),
    "stock": tr("Stock"),
    "weight": tr("Mean weight"),
    "weight_change": tr("Change in weight"),
    "biomass": tr("Biomass"),
    "boat_fed": tr("Fed by boat"),
    "hand_fed": tr("Fed by hand"),
    "season_fed": tr("Feed so far"),
    "conversion": tr("Feed conversion so far"),
    "lost": tr("Lost"),
    "harvest": tr("Harvested"),
    "water": tr("Water temperature"),
    "oxygen": tr("Lowest oxygen"),
    "amount mu": tr("{value} mu"),
    "amount crabs": tr("{value} crabs"),
    "amount kg": tr("{value} kg"),
    "mu": tr("in mu"),
    "crabs": tr("in crabs"),
    "per_m2": tr("per m²"),
    "g": tr("in g"),
    "kg": tr("in kg"),
    "celsius": "°C",
    "mg_l": "mg/L",
    # The charts
    "chart weight": tr("Mean weight in g"),
    "chart span": tr("Span across the legs in cm"),
    "chart feed": tr("Feed in kg a day"),
    "chart nightly": tr("Visible crabs per m², by night"),
    "chart weekly": tr("Visible crabs per m², by week"),
    "about_charts": tr(
        "Pale bands and bars are 95% ranges, and rings are your weighings. Feed by boat is blue, and feed by hand is "
        "orange. The report's days are shaded, unless they fill the chart."
    ),
    # How to read it
    "about_missing": tr("A dash means that nothing is on record, which is not the same as none."),
    "about_ranges": tr("Ranges are 95% ranges, but that of the water is from its lowest reading to its highest."),
    "about_days": tr(
        "Stock, mean weight and biomass are those of the last day. Feed so far and feed conversion run from the "
        "season's stocking. The rest are of the report's days."
    ),
    "about_density": tr(
        "Visible density is the crabs seen over the effective area along the boat's track, with no field check's "
        "correction. Crabs hide, so it is not the stock."
    ),
    "about_stock": tr(
        "The stock is from your record. The ranges of biomass and feed conversion do not allow for crabs that died "
        "unseen. Feed by boat is what the feeder was told to give."
    ),
}


def report_translator(language: str | None) -> Translator:
    return Translator(language or "en", REPORT_MESSAGES)
