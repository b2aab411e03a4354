"""A live survey, which is stored as it is counted."""

from collections.abc import Sequence

from sqlalchemy import select

from maps.records import Record, Survey
from maps.store import schema
from maps.store.database import appending, writing
from maps.store.location import Db
from maps.store.supersede import supersede
from maps.store.write import Written, add_records, begin_survey

_LOCK_WAIT_S = 1.0


class SurveyAppender:
    """A writer that adds to one live survey as it is counted."""

    def __init__(self, db: Db, survey: Survey) -> None:
        self._db = db
        self._survey = survey
        self._written = Written()
        self._store_checked = False

    def append(self, records: Sequence[Record]) -> None:
        """Store these records in one transaction, synced to disk.

        If it fails, nothing was stored and it can be called again.
        """
        survey = self._survey
        footage = schema.footage
        written = self._written
        was_checked = self._store_checked
        self._store_checked = False
        transaction = appending if was_checked else writing
        with transaction(self._db, _LOCK_WAIT_S) as connection:
            # Also after a failure, since the file may have been taken off the boat.
            if not was_checked and not connection.scalar(select(schema.survey.c.id).filter_by(id=survey.id)):
                begin_survey(connection, survey, survey.start_s)  # the system's clock may say 1970
                supersede(connection, survey.id)
                written = Written()
            written = add_records(connection, survey.id, records, written)
            for camera in {record.camera for record in records}:
                end_s = max(record.end_s for record in records if record.camera == camera)
                own = footage.update().filter_by(survey_id=survey.id, camera=camera)
                connection.execute(own.where(footage.c.end_s < end_s).values(end_s=end_s))
        self._written = written
        self._store_checked = True
