"""Holding a survey's records on disk until it is complete."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from crabcore.files import scratch_place
from maps.records import Record
from maps.store.location import Db, StoreLocation


@contextmanager
def spooled(records: Iterable[Record], db: Db) -> Iterator[Iterator[Record]]:
    """Run `records` to its end, and then yield them again.

    The store is then locked for moments and not for hours, and a run that fails or is killed never touches it.
    """
    with tempfile.TemporaryFile(dir=scratch_place(StoreLocation.of(db).scratch_folder)) as file:
        count = 0
        for record in records:
            pickle.dump(record, file)
            count += 1
        file.seek(0)
        yield (pickle.load(file) for _ in range(count))
