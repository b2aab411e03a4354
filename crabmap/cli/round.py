"""What `crabmap plan --all` prints."""

import math
from collections import defaultdict
from pathlib import Path

from crabcore.translation import Translator, join_messages, tr
from crabmap.cli.console import console_language, tell, tell_table
from crabmap.wiring.round import FarmRound, RoundStop
from maps.baiting.plan import Plan
from maps.export.plan.messages import about_unmapped, plan_translator
from maps.farm.ration import kg_text


def tell_round(farm_round: FarmRound, folder: Path, ration_kg: float | None) -> None:
    """A row for each pond with what cannot wait, then the lesser notes, and last the feed to fetch."""
    tell(tr("The round of {day}:", day=farm_round.stops[0].ration.daily.day))
    headings = tr("pond"), tr("kg"), tr("loads"), tr("minutes"), tr("follows"), tr("remarks")
    tell_table([headings, *map(_row, farm_round.stops)], "<>>><<")
    _tell_notes(farm_round)
    if ration_kg is not None:
        tell(tr("Each pond gets the {kg:g} kg that you asked for, whatever its record says.", kg=ration_kg))
    if plans := farm_round.plans:
        tell(
            tr(
                "Planned {count} of {ponds} ponds, in {folder}. Feed to fetch: {kg} kg. Under way: {hours:.1f} h.",
                count=len(plans),
                ponds=len(farm_round.stops),
                folder=folder,
                kg=kg_text(farm_round.feed_kg),
                hours=sum(plan.durations_s.sum() for plan in plans) / 3600,
            )
        )
    elif not any(stop.problem for stop in farm_round.stops):
        tell(tr("Nothing is due in any pond, so no plan was written."))


def _row(stop: RoundStop) -> list[str]:
    remarks = stop.ration.urgent
    if plan := stop.plan:
        minutes = math.ceil(plan.durations_s.sum() / 60)
        figures = [kg_text(plan.ration_kg), str(len(plan.loads_kg)), str(minutes), _what_it_follows(plan)]
        if stop.unwritten:
            remarks.append(tr("Not written: {formats}.", formats=join_messages(tr(", "), stop.unwritten)))
    elif stop.problem:
        figures = ["-", "-", "-", tr("NO PLAN")]
        remarks.append(stop.problem)
    else:
        figures = ["0", "-", "-", tr("nothing due")]
        why = stop.ration.why_none_is_due
        remarks = [*(each for each in remarks if each.rstrip(".") not in why), why]
    return [stop.pond_name, *figures, join_messages(" ", remarks)]


def _what_it_follows(plan: Plan) -> str:
    if not plan.trust:
        return tr("even feeding")
    if len(plan.trust.nights) == 1:
        return tr("1 night, {share:.0%} trusted", share=plan.trust.share)
    return tr("{count} nights, {share:.0%} trusted", count=len(plan.trust.nights), share=plan.trust.share)


def _tell_notes(farm_round: FarmRound) -> None:
    """Each note once, with its ponds, since forty ponds often lack the same reading."""
    say = plan_translator(console_language())
    ponds_by_note = defaultdict(list)
    for stop in farm_round.stops:
        for note in dict.fromkeys(_notes(stop, say)):
            ponds_by_note[note].append(stop.pond_name)
    for note, names in ponds_by_note.items():
        is_all = len(names) == len(farm_round.stops) > 1
        ponds = tr("Every pond") if is_all else join_messages(tr(", "), names)
        tell(tr("{label}: {value}", label=ponds, value=note))
    if farm_round.other_plans:
        names = [path.name for path in farm_round.other_plans]
        tell(tr("The folder has files that are not of this round: {names}", names=join_messages(tr(", "), names)))


def _notes(stop: RoundStop, say: Translator) -> list[str]:
    if not stop.plan:
        return []
    stale = [say("about_stale")] if stop.plan.map_stale else []
    texts = [say.text(each) for each in (*stop.unwritten.values(), *stop.ration.remarks)]
    return [*texts, *about_unmapped(stop.plan.unmapped, say), *stale]
