"""Joining stores. It is a union, so neither the order nor a repeat changes the result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from sqlalchemy import Column, ColumnElement, Connection, Table, func, or_, select
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, StatementError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from maps.store import schema
from maps.store.database import check_intact, reading, writing
from maps.store.location import Db, StoreLocation
from maps.store.supersede import supersede

_OF_A_SURVEY = (schema.footage, schema.effort, schema.sighting, schema.picture, schema.gap)
_ROWS_AT_ONCE = 5000


def merge(sources: Sequence[Db], db: Db, progress: Progress = silent) -> list[int]:
    """Add all that `db` lacks, or nothing if a source fails. Returns how many surveys each source added to."""
    for source in sources:
        if _is_same_store(StoreLocation.of(source), StoreLocation.of(db)):
            message = tr("{db} cannot be merged into itself; name it only after --db", db=StoreLocation.of(db))
            raise CrabmapError(Code.OPTION_INVALID, message)
    path = StoreLocation.of(db).path
    new_file = path if path and not path.exists() else None
    try:
        return _merge_all(sources, db, progress)
    finally:
        if new_file and new_file.is_file() and not new_file.stat().st_size:  # all that a rollback leaves
            new_file.unlink()


def _merge_all(sources: Sequence[Db], db: Db, progress: Progress) -> list[int]:
    with ExitStack() as stack:
        origins: list[Connection] = []
        for source in sources:
            progress(tr("Checking the stores"), len(origins) / len(sources))
            origins.append(stack.enter_context(reading(source)))
            check_intact(origins[-1], source)
        target = stack.enter_context(writing(db))
        check_intact(target, db)  # so that any row that does not fit is a source's
        counts = []
        for source, origin in zip(sources, origins, strict=True):
            with _blaming_bad_rows_on(source):
                counts.append(_merge_one(origin, target, progress))
        return counts


@contextmanager
def _blaming_bad_rows_on(source: Db) -> Iterator[None]:
    """Damage within a value passes SQLite's check, and shows only when the value is parsed or stored again."""
    try:
        yield
    except (StatementError, ValueError, TypeError) as error:
        if isinstance(error, DBAPIError) and not isinstance(error, IntegrityError | DataError):
            raise
        why = tr("it holds a row that cannot be read")
        message = tr("{path} is damaged: {why}", path=StoreLocation.of(source), why=why)
        raise CrabmapError(Code.FILE_UNREADABLE, message) from error


def _is_same_store(a: StoreLocation, b: StoreLocation) -> bool:
    if a.path and b.path and a.path.exists() and b.path.exists():
        return a.path.samefile(b.path)
    return a.url == b.url


def _merge_one(origin: Connection, target: Connection, progress: Progress) -> int:
    surveys = _missing_ids(origin, target, schema.survey)
    for done, survey_id in enumerate(surveys):
        progress(tr("Merging"), done / len(surveys))
        _copy(origin, target, schema.survey, schema.survey.c.id == survey_id)
        for table in _OF_A_SURVEY:
            _copy(origin, target, table, table.c.survey_id == survey_id)
        supersede(target, survey_id)  # afresh, since two stores may each have counted the same footage
    grown = _grown_surveys(origin, target)
    for survey_id in grown:
        _catch_up(origin, target, survey_id)
    for table in (schema.exclusion, schema.pond, schema.feeding, schema.answer, schema.entry, schema.farm_setting):
        for edit_id in _missing_ids(origin, target, table):
            _copy(origin, target, table, table.c.id == edit_id)
    had = _last_seqs(target, schema.feed.c.run_id)
    feed = schema.feed.c
    for run_id, seq in _last_seqs(origin, feed.run_id).items():
        if seq > had.get(run_id, -1):
            _copy(origin, target, schema.feed, (feed.run_id == run_id) & (feed.seq > had.get(run_id, -1)))
    return len(surveys) + len(grown)


def _last_seqs(connection: Connection, owner: Column[str]) -> dict[str, int]:
    query = select(owner, func.max(owner.table.c.seq)).group_by(owner)
    return {row[0]: row[1] for row in connection.execute(query)}


def _grown_surveys(origin: Connection, target: Connection) -> list[str]:
    """The surveys that were still live when the target last had them."""
    grown = set()
    for owner in (schema.effort.c.survey_id, schema.gap.c.survey_id):
        had = _last_seqs(target, owner)
        grown |= {survey_id for survey_id, seq in _last_seqs(origin, owner).items() if seq > had.get(survey_id, -1)}
    return sorted(grown)


def _catch_up(origin: Connection, target: Connection, survey_id: str) -> None:
    claims = schema.supersession
    target.execute(claims.delete().where(or_(claims.c.survey_id == survey_id, claims.c.old_survey_id == survey_id)))
    for table in (schema.picture, schema.footage):  # the two whose rows change
        target.execute(table.delete().filter_by(survey_id=survey_id))
    for table in _OF_A_SURVEY:
        new = table.c.survey_id == survey_id
        if "seq" in table.c:
            new &= table.c.seq > target.scalar(select(func.coalesce(func.max(table.c.seq), -1)).where(new))
        _copy(origin, target, table, new)
    supersede(target, survey_id)


def _missing_ids(origin: Connection, target: Connection, table: Table) -> list[str]:
    return sorted(set(origin.scalars(select(table.c.id))) - set(target.scalars(select(table.c.id))))


def _copy(origin: Connection, target: Connection, table: Table, condition: ColumnElement[bool]) -> None:
    query = select(table).where(condition).order_by(*table.primary_key)
    for rows in origin.execute(query).mappings().partitions(_ROWS_AT_ONCE):
        target.execute(table.insert(), [dict(row) for row in rows])
