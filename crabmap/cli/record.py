"""Commands for a pond's record, and for the ration that follows from it."""

import time
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import check_output, write_text
from crabcore.translation import tr
from crabmap.cli.console import Store, console_language, progress_bars, tell, tell_table

if TYPE_CHECKING:
    from maps.farm.status import PondStatus
    from maps.store.entries import PondEntry

_SHORT_ID = 8


def _figure(text: str, metavar: str = "N") -> Any:
    return Option(help=text, metavar=metavar)


def log(
    name: str,
    db: Store,
    day: Annotated[str | None, Option("--date", help="The day of the entries. [default: today]")] = None,
    stocked: Annotated[str | None, _figure("Crabs put in.")] = None,
    lost: Annotated[str | None, _figure("Crabs found dead, or known to have escaped.")] = None,
    harvested: Annotated[str | None, _figure("Crabs taken out.")] = None,
    harvested_kg: Annotated[str | None, _figure("Their whole weight.", "KG")] = None,
    stock: Annotated[str | None, _figure("Your own count of the crabs now in the pond, hidden ones too.")] = None,
    weight_g: Annotated[str | None, _figure("The mean weight of a sample of crabs.", "G")] = None,
    weighed: Annotated[str | None, _figure("How many crabs were in that sample.")] = None,
    weights_g: Annotated[str | None, _figure('In place of those: each weight, as in "48 52.5 61".', "LIST")] = None,
    water_c: Annotated[str | None, _figure("The water's temperature, in degrees Celsius.", "C")] = None,
    oxygen_mg_l: Annotated[str | None, _figure("Dissolved oxygen.", "MG/L")] = None,
    moulting_percent: Annotated[str | None, _figure("The share of the crabs that are moulting.", "PERCENT")] = None,
    hand_fed_kg: Annotated[str | None, _figure("Feed given by hand.", "KG")] = None,
    leftover_kg: Annotated[str | None, _figure("Feed left over from the day before.", "KG")] = None,
    leftover_percent: Annotated[str | None, _figure("The same, as a share of what was given.", "PERCENT")] = None,
    ration_kg: Annotated[
        str | None, _figure("Your own daily ration from this day on, or auto to end it.", "KG")
    ] = None,
    note: Annotated[str | None, Option(help="A remark to keep with the entries.")] = None,
    correct: Annotated[str | None, Option(metavar="ID", help="Change this entry, by the options given.")] = None,
    remove: Annotated[str | None, Option(metavar="ID", help="Remove this entry.")] = None,
    out: Annotated[Path | None, Option(help="Write the record to this CSV file.")] = None,
) -> None:
    """Add to a pond's record, correct it, or list it."""
    from crabmap.wiring import record
    from maps.density.days import date_of, number_of
    from maps.farm.record import describe_entry
    from maps.farm.typed_entries import amended, typed_entries

    typed = {
        "stocked": stocked,
        "lost": lost,
        "harvested": harvested,
        "harvested_kg": harvested_kg,
        "stock": stock,
        "weight_g": weight_g,
        "weighed": weighed,
        "weights_g": weights_g,
        "water_c": water_c,
        "oxygen_mg_l": oxygen_mg_l,
        "moulting_percent": moulting_percent,
        "hand_fed_kg": hand_fed_kg,
        "leftover_kg": leftover_kg,
        "leftover_percent": leftover_percent,
        "ration_kg": ration_kg,
    }
    given = {key: text for key, text in typed.items() if text is not None}
    dated = None if day is None else date_of(number_of(day))
    if sum(map(bool, (remove is not None, out, given or correct is not None))) > 1:
        raise CrabmapError(Code.OPTION_INVALID, tr("--remove and --out each stand alone, with no figure to enter"))
    if remove is not None:
        entry = record.remove_entry(db, name, remove)
        tell(tr("Removed the entry of {day}. {entry}", day=entry.day, entry=describe_entry(entry)))
    elif correct is not None:
        old = record.find_entry(db, name, correct)
        entry = record.correct_entry(db, name, old.id, amended(old, given, dated, note))
        tell(tr("Corrected the entry. It was {old} on {day}.", old=describe_entry(old), day=old.day))
        _tell_entries([entry])
    elif given:
        entries = typed_entries(dated or record.today_at(db, name), given, note or "")
        _tell_entries(record.log_entries(db, name, entries))
    elif note is not None:
        raise CrabmapError(Code.OPTION_INVALID, tr("a note goes with a figure, such as --lost 20"))
    else:
        _list_record(db, name, dated, out)


def _tell_entries(entries: "list[PondEntry]") -> None:
    from maps.farm.record import KIND_NAMES, describe_amount

    rows = [
        (each.id[:_SHORT_ID], str(each.day), KIND_NAMES[each.kind], describe_amount(each), each.note)
        for each in entries
    ]
    tell_table([(tr("id"), tr("day"), tr("entry"), tr("figure"), tr("note")), *rows], "<<<<<")


def _list_record(db: str, name: str, day: date | None, out: Path | None) -> None:
    from crabcore.files import refuse_overwrite
    from maps.export.record import write_record
    from maps.store.database import reading
    from maps.store.entries import read_record
    from maps.store.ponds import pond_named

    with reading(db) as connection:
        pond = pond_named(connection, name)
        entries = [entry for entry in read_record(connection, name) if day in (None, entry.day)]
    if out:
        check_output(out, ".csv")
        refuse_overwrite(out, Path(db))
        write_record(pond.name, entries, out)
        tell(tr("Wrote {path}", path=out))
    elif entries:
        _tell_entries(entries)
    elif day:
        tell(tr("The record of {pond} has nothing on {day}.", pond=pond.name, day=day))
    else:
        tell(tr("The record of {pond} is empty. Begin with --stocked, --weight-g and --water-c.", pond=pond.name))


def ration(
    db: Annotated[str | None, Option(help="Work it out from the ponds' records in this store.")] = None,
    pond: Annotated[str | None, Option(help="With --db: the pond whose arithmetic to show. [default: all]")] = None,
    day: Annotated[str | None, Option("--date", help="With --db: the day. [default: today]")] = None,
    stock: Annotated[int | None, Option(help="How many crabs the pond holds, hidden ones too.")] = None,
    weight_g: Annotated[float | None, Option(help="Their mean weight, in grams.")] = None,
    water_c: Annotated[float | None, Option(help="The water's temperature, in degrees Celsius.")] = None,
    table: Annotated[Path | None, Option(help="Your own table of feeding rates, as CSV.")] = None,
    write_table: Annotated[Path | None, Option(help="Write the built-in table to this CSV file, to edit.")] = None,
) -> None:
    """Suggest a day's feed, and show the arithmetic."""
    from maps.farm.ration import read_table, suggest_ration, usual_table_text

    figures = (stock, weight_g, water_c)
    if write_table:
        check_output(write_table, ".csv")
        if write_table.exists():
            message = tr("{path} exists, and may hold your edits; choose another name", path=write_table)
            raise CrabmapError(Code.OUTPUT_REFUSED, message)
        write_text(write_table, usual_table_text())
        tell(tr("Wrote {path}. Edit it in a spreadsheet, and use it with --table.", path=write_table))
    elif db and figures == (None, None, None):
        _tell_rations(db, pond, day, table)
    elif db:
        raise CrabmapError(
            Code.OPTION_INVALID, tr("with --db the figures come from the record; see `crabmap pond log`")
        )
    elif stock is None or weight_g is None or water_c is None or pond or day:
        message = tr("give --db, or --stock, --weight-g and --water-c, or --write-table")
        raise CrabmapError(Code.OPTION_INVALID, message)
    else:
        suggestion = suggest_ration(stock, weight_g, water_c, read_table(table) if table else None)
        for line in suggestion.steps(console_language()):
            tell(line)


def _tell_rations(db: str, pond: str | None, day: str | None, table: Path | None) -> None:
    from maps.density.days import date_of, number_of
    from maps.farm.ration import read_table
    from maps.farm.status import read_farm
    from maps.store.database import reading
    from maps.store.ponds import list_ponds, pond_named

    dated = None if day is None else date_of(number_of(day))
    with reading(db) as connection:
        ponds = list_ponds(connection) if pond is None else [pond_named(connection, pond)]
    if not ponds:
        raise CrabmapError(Code.POND_UNKNOWN, tr("a ration needs a pond; `crabmap pond add` makes one"))
    with progress_bars() as progress:
        farm = read_farm(db, progress)
    if table:
        farm = replace(farm, rules=replace(farm.rules, own_rates=read_table(table)))
    statuses = [farm.status_on(each, dated) if dated else farm.status(each, time.time()) for each in ponds]
    if len(statuses) > 1:
        _tell_farm(statuses)
        return
    (status,) = statuses
    if status.ration.day_kg is None:
        message = tr("{pond}: {cause} See `crabmap pond log`.", pond=status.pond.name, cause=status.ration.warnings[0])
        raise CrabmapError(Code.RATION_UNKNOWN, message)
    tell(tr("The ration of {pond} on {day}:", pond=status.pond.name, day=status.day))
    steps = status.ration.steps
    unsaid = [each.text for each in status.attention if not any(each.text.rstrip(".") in step for step in steps)]
    for line in (*steps, *unsaid, *status.ration.remarks):
        tell(line)


def _tell_farm(statuses: "list[PondStatus]") -> None:
    from crabcore.translation import join_messages
    from maps.farm.ration import kg_text

    rows = []
    for status in statuses:
        weight = status.growth.weight_g(status.day)
        feed_kg = (status.ration.day_kg, status.ration.given_kg, status.ration.left_kg)
        rows.append(
            (
                status.pond.name,
                f"{status.stock.crabs:,}" if status.stock else "-",
                f"{weight.estimate:.3g}" if weight else "-",
                *("-" if kg is None else kg_text(kg) for kg in feed_kg),
                join_messages(" ", [each.text for each in status.attention]),
            )
        )
    headings = tr("pond"), tr("crabs"), tr("weight g"), tr("ration kg"), tr("given kg"), tr("due kg"), tr("attention")
    tell(tr("The rations on {day}. Add --pond for the arithmetic.", day=statuses[0].day))
    tell_table([headings, *rows], "<>>>>><")
