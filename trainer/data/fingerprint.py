"""The text that is hashed to tell whether a checkpoint or a study's cell belongs to this run."""

_STORED_NAMES = {
    "TrainingProvenance(": "Seen(",
    "LearningSettings(": "Course(",
    "BuiltinDetector(": "Network(",
    "ExternalDetector(argv=": "Command(words=",
    "StarterPlan(": "Plan(",
    "TrainingStage(": "Stage(",
    "StarterDataSettings(": "Ingredients(",
}
"""Hashes on disk were made from these spellings. Others would refuse a checkpoint, or train a whole study again."""


def stable_repr(value: object) -> str:
    """Return `repr(value)`, with each class spelled as stored hashes have it."""
    text = repr(value)
    for name, stored in _STORED_NAMES.items():
        text = text.replace(name, stored)
    return text
