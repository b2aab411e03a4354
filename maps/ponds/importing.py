"""Setting a file's ponds against those that a store has already."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import Message, join_messages, tr
from maps.geo import DEGREE_M
from maps.ponds.boundary import with_zones_of
from maps.ponds.names import exact_key
from maps.ponds.order import natural_key
from maps.ponds.pond import Pond, same_water

_MOST_OVERLAP = 0.05
"""The share of the smaller pond that two may have in common, as when a dyke is drawn by hand."""
_ROUNDING_DEG = 0.1 / DEGREE_M


@dataclass(frozen=True)
class PondImport:
    """The outcome of importing a file of ponds."""

    added: list[Pond] = field(default_factory=list)
    replaced: list[Pond] = field(default_factory=list)
    unchanged: list[Pond] = field(default_factory=list)
    """Those that the store had already, as it has them."""
    notes: list[Message] = field(default_factory=list)
    """Sentences on what was passed over or kept."""
    remark: Message | None = None
    """If the store has surveys, and none has entered the ponds that were added or replaced."""


def sort_import(
    found: Sequence[Pond], stored: Sequence[Pond], former: Mapping[str, Pond], replacing: bool, drop_zones: bool
) -> PondImport:
    """Sort a file's ponds into new, changed and unchanged ones. `former` has the store's by the names they once had."""
    result = PondImport()
    in_file = {exact_key(pond.name) for pond in found}
    by_name = {exact_key(pond.name): pond for pond in stored}
    unclaimed = {key: pond for key, pond in by_name.items() if key not in in_file}
    for pond in sorted(found, key=lambda pond: natural_key(pond.name)):
        old = by_name.get(exact_key(pond.name))
        if not old and (old := _under_another_name(pond, list(unclaimed.values()), former.get(pond.name))):
            del unclaimed[exact_key(old.name)]
            result.notes.append(tr("The file's {name} is the store's {stored}.", name=pond.name, stored=old.name))
        if not old:
            result.added.append(pond)
            continue
        own = replace(pond, name=old.name)
        new = own if replacing and drop_zones else with_zones_of(old, own)
        if _is_same(new, old):
            result.unchanged.append(old)
            continue
        result.replaced.append(new)
        if not _is_same(new, own):
            note = tr("{name} keeps its earlier islands and no-go zones; --drop-zones forgets them.", name=old.name)
            result.notes.append(note)
    if result.replaced and not replacing:
        message = tr(
            "the store has other boundaries for {names}; add --replace to give them those of the file",
            names=join_messages(tr(", "), [pond.name for pond in result.replaced]),
        )
        raise CrabmapError(Code.POND_NAME_TAKEN, message)
    if overlap := _find_overlap([*result.added, *result.replaced], list(unclaimed.values())):
        message = tr(
            "the file's {name} and the store's {other} overlap by {share:.0%}; if they are one pond, give it one name "
            "and add --replace, or else remove one",
            **overlap,
        )
        raise CrabmapError(Code.BOUNDARY_INVALID, message)
    return result


def refuse_overlaps(ponds: Sequence[Pond]) -> None:
    """Refuse a file in which two ponds share water, whose crabs would be counted and fed twice."""
    if overlap := _find_overlap(ponds, ponds):
        message = tr("{name} and {other} overlap by {share:.0%}; correct the file, or take one out", **overlap)
        raise CrabmapError(Code.BOUNDARY_INVALID, message)


def _find_overlap(ponds: Sequence[Pond], others: Sequence[Pond]) -> dict[str, object] | None:
    tree = shapely.STRtree([other.water for other in others])
    for pond in ponds:
        for other in (others[index] for index in sorted(tree.query(pond.water)) if others[index] is not pond):
            shared = pond.water.buffer(0).intersection(other.water.buffer(0)).area
            share = shared / min(pond.water.area, other.water.area)
            if share > _MOST_OVERLAP:
                return {"name": pond.name, "other": other.name, "share": share}
    return None


def _under_another_name(pond: Pond, unclaimed: list[Pond], renamed: Pond | None) -> Pond | None:
    """The store's pond that once had this one's name and lies there, or that has this very boundary."""
    for other in (other for other in unclaimed if same_water(other.water, pond.water)):
        if (renamed and renamed.name == other.name) or _is_same(with_zones_of(other, pond), other):
            return other
    return None


def _is_same(a: Pond, b: Pond) -> bool:
    """Whether they differ by no more than a file's rounding."""
    pairs = ((a.water, b.water), (a.no_go, b.no_go))
    return all(one.buffer(0).symmetric_difference(two.buffer(0)).buffer(-_ROUNDING_DEG).is_empty for one, two in pairs)
