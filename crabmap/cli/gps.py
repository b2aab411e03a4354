"""`crabmap gps`."""

import sys
from contextlib import nullcontext
from csv import writer
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_overwrite, write_csv
from crabcore.progress import silent
from crabcore.translation import tr
from crabmap.cli.console import note, progress_bars


def gps(
    source: Annotated[
        str,
        Argument(metavar="LOG|PORT", help="A track (NMEA, GPX, CSV, .tlog or .BIN), a serial port or a pyserial URL."),
    ],
    csv: Annotated[Path | None, Option(help="Write here, and not to standard output.")] = None,
    date: Annotated[
        datetime | None,
        Option(
            formats=["%Y-%m-%d"], help="The first fix's UTC date, for a log with none, or one that is 1,024 weeks out."
        ),
    ] = None,
    baud: Annotated[int, Option(min=1, help="For a port.")] = 9600,
    seconds: Annotated[float | None, Option(min=0, help="For a port: stop after this long, or at Ctrl-C.")] = None,
) -> None:
    """List a receiver's fixes, with heading and depth."""
    from firmware_bridge.listen import PortListener
    from firmware_bridge.nmea.calendar import DAY_S, midnight_s
    from firmware_bridge.port import is_port
    from firmware_bridge.tracks import open_listing
    from firmware_bridge.tracks.table import COLUMNS, FixTable

    if csv:
        refuse_overwrite(csv, Path(source))
    track = None
    link = PortListener(source, baud) if is_port(source) else None
    with progress_bars() if csv else nullcontext(silent) as progress:
        if link:
            table = FixTable(link.listen(seconds, progress))
        else:
            noon_s = midnight_s(date.date()) + DAY_S / 2 if date else None
            track = open_listing(Path(source), noon_s, progress)
            table = FixTable(track.readings(progress))
        if csv:
            write_csv(csv, COLUMNS, table)
        else:
            writer(sys.stdout, lineterminator="\n").writerows(chain([COLUMNS], table))
    if link and link.lost:
        message = tr(
            "{name} was disconnected; the {count} fixes until then were kept", name=link.name, count=table.count
        )
        raise CrabmapError(Code.PORT_LOST, message)
    note(
        tr("Fixes: {count}", count=table.count) if table.count else tr("No fix: the receiver never found its position.")
    )
    if track and track.was_moved and not date:
        note(tr("The log's dates were 1,024 weeks early, as old receivers give them. If it is truly old, give --date."))
    elif table.seems_wrapped and not date:
        note(tr("The log's dates are old. If the receiver is 1,024 weeks early, --date gives the true day."))
    if table.undated:
        note(tr("Some fixes have only a time of day, as no date was sent. For a log, --date supplies it."))
