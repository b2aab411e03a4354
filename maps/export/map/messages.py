"""The text of a map, by key."""

from crabcore.translation import Translator, tr
from maps.export.messages import SHARED_MESSAGES

MAP_MESSAGES = SHARED_MESSAGES | {
    "title": tr("Crab map"),
    "range": tr("{estimate} ({low} to {high})"),
    "total": tr("About {total} visible crabs in {where}, {pattern}."),
    "none_seen": tr("No crab was seen in {where}; there may be up to {high} visible."),
    "part_of": tr("the surveyed {share} of {pond}"),
    "gathered": tr("gathered in hot spots"),
    "not_gathered": tr("with no clear hot spot"),
    "plain": tr("{density} visible crabs per m² where the boat looked."),
    "no_survey": tr("There is no survey to map."),
    "no_effort": tr("No clear bottom was seen on {days}, so there is no map."),
    "not_zero": tr("This does not mean that there are no crabs."),
    "last_effort": tr("The last survey day with clear bottom is {day}."),
    "pond": tr("Pond"),
    "pond_area": tr("{name}, {mu} mu"),
    "survey_day": tr("Survey day, noon to noon"),
    "trips": tr("{days}; trips: {count}"),
    "per_mu": tr("Visible crabs per mu"),
    "per_m2": tr("Visible crabs per m²"),
    "stock": tr("Stock in that water, if {share} are visible"),
    "seen": tr("Counted"),
    "seen_on": tr("{crabs} on {area} m²"),
    "seen_of": tr("{share} of the {area} m² passed over"),
    "seen_unknown": tr("Not recorded by the older crabmap"),
    "rests_on": tr("Rests on"),
    "shares": tr("{viewed} of the bottom seen; {surveyed} of the pond surveyed"),
    "since": tr("Change since {day}"),
    "rose": tr("Up by {crabs}"),
    "fell": tr("Down by {crabs}"),
    "steady": tr("No clear change: {crabs}"),
    "shared": tr("{change}, in the {share} surveyed both times"),
    "about_ranges": tr(
        "Figures in brackets are 95% ranges. They do not allow for crabs that the detector misses or invents."
    ),
    "about_chance": tr(
        "Figures in brackets are 95% ranges. They allow for the estimated chance of finding a crab, and "
        "not for false crabs."
    ),
    "about_mixed": tr(
        "Some trips were counted by an older crabmap, with no allowance for murk, and may read low beside the rest."
    ),
    "about_checked": tr(
        "Figures in brackets are 95% ranges. They allow for the misses and false crabs that the field check found."
    ),
    "about_as_counted": tr("Days are compared without the field check's correction."),
    "field_check": tr("Field check"),
    "not_checked": tr("Not checked"),
    "check_begun": tr("Not checked: too few answers so far, or not from every trip"),
    "checked": tr("Checked on {sightings} sightings and {stretches} stretches, and corrected"),
    "precision": tr("Sightings that are crabs"),
    "recall": tr("Visible crabs that were counted"),
    "stated_chance": tr("Share that the map had expected"),
    "factor": tr("The map is multiplied by"),
    "about_hiding": tr(
        "Crabs hide in weed and mud, so the stock is higher than the visible count. Hatched water may hold many."
    ),
    "about_plain": tr(
        "No pond is chosen, so there is no total, and each square shows only its own strip. Trust groups of squares."
    ),
    "density": tr("Density"),
    "certainty": tr("Certainty"),
    "visibility": tr("Seen"),
    "change": tr("Change"),
    "track": tr("Track"),
    "gaps": tr("Gaps"),
    "sightings": tr("Crabs"),
    "not_surveyed": tr("Not surveyed"),
    "hot": tr("Hot spot"),
    "good": tr("Good: within ×1.5"),
    "fair": tr("Fair: within ×2.5"),
    "poor": tr("Poor"),
    "more": tr("Clearly more"),
    "fewer": tr("Clearly fewer"),
    "same": tr("Within the noise"),
    "with_picture": tr("Crab with a picture"),
    "without_picture": tr("Crab"),
    "thinned": tr("Only the latest part of the track, gaps and crabs is drawn."),
    "confidence": tr("Confidence"),
    "trend": tr("Visible crabs per m², by survey day"),
    "about_trend": tr("Lines are 95% ranges. Hollow points cover under 80% of the pond."),
    "spans": tr("Crabs seen, by span across the legs in cm"),
    "lost_time": tr("Time that could not be counted"),
    "seconds": tr("{seconds} camera-seconds"),
}


def map_translator(language: str | None) -> Translator:
    return Translator(language or "en", MAP_MESSAGES)
