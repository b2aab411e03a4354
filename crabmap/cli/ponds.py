"""`crabmap pond`."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from crabcore.translation import Message, join_messages, tr
from crabmap.cli.console import Store, note, tell

if TYPE_CHECKING:
    from maps.ponds.pond import Pond

app = Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Add, import, list, rename and remove ponds, and keep their records.",
)


class DatumChoice(str, Enum):
    """The coordinate system of a boundary file: GPS's own, or that of Chinese web maps."""

    WGS84 = "wgs84"
    GCJ02 = "gcj02"


class InsideChoice(str, Enum):
    """What an outline inside a pond can be."""

    ISLAND = "island"
    NO_GO = "no-go"
    WATER = "water"


StatedDatum = Annotated[
    DatumChoice | None,
    Option(case_sensitive=False, help="gcj02 for points from Amap or Tencent. [default: the file's own, or wgs84]"),
]
Inside = Annotated[
    InsideChoice | None,
    Option(case_sensitive=False, help="What the file's other outlines in the pond are, if their names do not say."),
]
BankDistance = Annotated[float, Option(min=0, max=20, help="How far from the bank the lap was run.")]
DropZones = Annotated[
    bool, Option("--drop-zones", help="With --replace: forget the islands and no-go zones that it had.")
]


@app.command()
def add(
    name: str,
    db: Store,
    boundary: Annotated[
        Path | None, Argument(help="GeoJSON, KML, KMZ, GPX, Shapefile, a CSV of corners, or the track of a lap.")
    ] = None,
    survey: Annotated[str | None, Option(help="In place of a file: the id of a survey that was one lap.")] = None,
    datum: StatedDatum = None,
    feature: Annotated[str | None, Option(help="Which outline of the file, by name or number.")] = None,
    inside: Inside = None,
    island: Annotated[list[Path] | None, Option(help="A file of land to leave out. Repeat it for more.")] = None,
    no_go: Annotated[list[Path] | None, Option(help="A file of water for the boat to keep out of.")] = None,
    lap: Annotated[bool, Option("--lap", help="The file's line or rows are a boat's lap.")] = False,
    bank_m: BankDistance = 0,
    replace: Annotated[bool, Option("--replace", help="Give a pond of that name this boundary.")] = False,
    drop_zones: DropZones = False,
) -> None:
    """Add a pond by its boundary."""
    from crabmap.wiring.ponds import add_pond

    pond, remark = add_pond(
        name,
        boundary,
        db=db,
        survey=survey,
        datum=datum and datum.value,
        feature=feature,
        islands=island or [],
        no_go=no_go or [],
        lap=lap,
        bank_m=bank_m,
        replace=replace,
        drop_zones=drop_zones,
        inside=inside and inside.value,
    )
    tell(tr("Added {pond}", pond=_describe(pond)))
    _note_remark(remark)


@app.command("import")
def import_all(
    file: Annotated[Path, Argument(help="GeoJSON, KML, KMZ, GPX, Shapefile, or a CSV of corners with a pond column.")],
    db: Store,
    datum: StatedDatum = None,
    inside: Inside = None,
    bank_m: BankDistance = 0,
    replace: Annotated[bool, Option("--replace", help="Give ponds of those names the file's boundaries.")] = False,
    drop_zones: DropZones = False,
) -> None:
    """Add every named outline in a file as a pond."""
    from crabmap.wiring.ponds import import_ponds

    result = import_ponds(
        file,
        db=db,
        datum=datum and datum.value,
        inside=inside and inside.value,
        bank_m=bank_m,
        replace=replace,
        drop_zones=drop_zones,
    )
    for pond in result.added:
        tell(tr("Added {pond}", pond=_describe(pond)))
    for pond in result.replaced:
        tell(tr("Replaced {pond}", pond=_describe(pond)))
    for sentence in result.notes:
        tell(sentence)
    counts = {"added": len(result.added), "replaced": len(result.replaced), "unchanged": len(result.unchanged)}
    tell(tr("Ponds added: {added}; replaced: {replaced}; in the store already: {unchanged}", **counts))
    _note_remark(result.remark)


def _note_remark(remark: str | None) -> None:
    if remark:
        note(tr("Check the boundary, since {remark}.", remark=remark))


@app.command("list")
def list_all(db: Store) -> None:
    """List the ponds."""
    from maps.store.database import reading
    from maps.store.ponds import list_ponds

    with reading(db) as connection:
        ponds = list_ponds(connection)
    if not ponds:
        tell(tr("There are no ponds yet; `crabmap pond add` makes one."))
    for pond in ponds:
        tell(_describe(pond))


@app.command()
def rename(name: str, new_name: str, db: Store) -> None:
    """Rename a pond."""
    from maps.store.database import editing
    from maps.store.ponds import rename_pond

    with editing(db) as connection:
        rename_pond(connection, name, new_name)
    tell(tr("Renamed {name} to {new_name}", name=name, new_name=new_name))


@app.command()
def remove(name: str, db: Store) -> None:
    """Remove a pond's boundary. Its surveys stay."""
    from maps.store.database import editing
    from maps.store.ponds import remove_pond

    with editing(db) as connection:
        remove_pond(connection, name)
    tell(tr("Removed {name}. Its surveys are kept.", name=name))


def _describe(pond: "Pond") -> Message:
    from maps.geo import MU_M2

    middle = pond.water.centroid
    figures = {"mu": pond.area_m2 / MU_M2, "area_m2": pond.area_m2, "lat": middle.y, "lon": middle.x}
    parts = [tr("{name}: {mu:,.2f} mu ({area_m2:,.0f} m2) at {lat:.5f}, {lon:.5f}", name=pond.name, **figures)]
    if pond.islands:
        parts.append(tr("islands: {count}", count=pond.islands))
    if zones := len(pond.no_go.geoms):
        parts.append(tr("no-go zones: {count}", count=zones))
    return join_messages(tr("; "), parts)
