"""The text that maps and plans share, by key, and the sentences that are made from it."""

from collections.abc import Sequence

from crabcore.translation import Translator, tr
from maps.density.gap_messages import CAUSE_MESSAGES
from maps.store.models import CountingModel

_MOST_MODELS = 3

SHARED_MESSAGES = {
    "days": tr("{first} to {last}"),
    "row": tr("{label}: {value}"),
    "sentence": tr("{text}."),
    "too_little": tr("Too little bottom was seen on {days} for a map."),
    "main_cause": tr("Main cause: {cause}. {remedy}"),
    "how_seen": tr("How well the bottom was seen"),
    "counted_by": tr("Counted by"),
    "is_starter": tr("{model}, the starter model"),
    "not_starter": tr("{model}, not a starter"),
    "more_models": tr("{count} more"),
    "no_go": tr("No-go zone"),
    "seen_well": tr("Well: 70% or more"),
    "seen_partly": tr("Partly: 40 to 70%"),
    "seen_poorly": tr("Poorly: 10 to 40%"),
    "seen_hardly": tr("Hardly: under 10%"),
    "not_passed": tr("Unknown"),
    "north": tr("N"),
    "metres": tr("{length} m"),
    **{cause: messages.title for cause, messages in CAUSE_MESSAGES.items()},
    **{f"remedy {cause}": messages.remedy for cause, messages in CAUSE_MESSAGES.items()},
}


def span_text(first: object, last: object, say: Translator) -> str:
    """A span of days, times or speeds, which is one value if its ends are the same."""
    return str(first) if first == last else say("days", first=first, last=last)


def model_figures(models: Sequence[CountingModel], say: Translator) -> list[tuple[str, str]]:
    """The row that names the models behind a count, starters first. With no models there is no row."""
    starters_first = sorted(models, key=lambda model: not model.is_starter)
    names = [_model_name(model, say) for model in starters_first[:_MOST_MODELS]]
    if len(models) > _MOST_MODELS:
        names.append(say("more_models", count=len(models) - _MOST_MODELS))
    return [(say("counted_by"), " + ".join(names))] if names else []


def why_unmapped(cause: str | None, say: Translator) -> list[str]:
    """The sentence that gives a cause and its remedy. There is none for a cause that this version does not know."""
    if cause is None or cause not in CAUSE_MESSAGES:
        return []
    return [say("main_cause", cause=CAUSE_MESSAGES[cause].phrase, remedy=say(f"remedy {cause}"))]


def as_sentences(rows: Sequence[tuple[str, str]], say: Translator) -> list[str]:
    return [say("sentence", text=say("row", label=label, value=value)) for label, value in rows]


def _model_name(model: CountingModel, say: Translator) -> str:
    if model.is_starter is None:
        return model.label
    return say("is_starter" if model.is_starter else "not_starter", model=model.label)
