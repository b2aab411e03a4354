"""From the observers' choices, or from P_Score alone, to each picture's reference."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.research.references.answers import ObserverChoices, shuffled
from trainer.research.references.candidates import Candidates

REMOVED = "removed by most observers"
NO_MAJORITY = "no majority"


@dataclass(frozen=True)
class ReferenceVerdict:
    """The reference that was chosen for each picture, and how."""

    how: str
    outcomes: list[int | str]
    """For each picture, the method that is its reference, or why it has none."""

    def shares(self, names: list[str]) -> dict[str, float]:
        """Return each method's share of the references, the largest first."""
        counts = Counter(each for each in self.outcomes if isinstance(each, int))
        ranked = sorted(range(len(names)), key=lambda number: -counts[number])
        return {names[number]: counts[number] / max(counts.total(), 1) for number in ranked}


def majority(choices: list[int | None]) -> int | str:
    """Return the method that most observers chose, or why there is none.

    There is one choice from each observer, which is None where they removed it in the review.
    """
    choice, count = Counter(choices).most_common(1)[0]
    if 2 * count <= len(choices):
        return NO_MAJORITY
    return REMOVED if choice is None else choice


def by_observers(answers: ObserverChoices) -> ReferenceVerdict:
    observers = answers.observers()
    if not (finished := [name for name, done in observers.items() if done]):
        raise CrabmapError(
            Code.SELECTION_INVALID, "no observer has finished yet; the same command without --finish opens the page"
        )
    own = [answers.winners(name) | dict.fromkeys(answers.removed(name)) for name in finished]
    how = f"by the majority of {len(finished)} {'observer' if len(finished) == 1 else 'observers'}"
    how += f", who left {answers.share_by_score():.0%} of their choices to P_Score"
    if len(observers) > len(finished):
        how += f"; {len(observers) - len(finished)} more had not finished, and are left out"
    return ReferenceVerdict(how, [majority([each[picture] for each in own]) for picture in range(answers.pictures)])


def by_score(candidates: Candidates) -> ReferenceVerdict:
    """Choose by the same pairwise comparisons as an observer, but each by P_Score."""
    outcomes: list[int | str] = [
        reduce(candidates.scores(picture).better, shuffled(len(candidates.methods), "", picture))
        for picture in range(len(candidates.paths))
    ]
    return ReferenceVerdict("automatically, by P_Score alone: nobody has looked at them", outcomes)
