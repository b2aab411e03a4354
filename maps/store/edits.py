"""Changes are rows that are added too. The latest one holds, so stores agree however they are merged."""

import time
import uuid
from typing import Any

from sqlalchemy import Connection, Row, Table, func, select


def later_than_all(connection: Connection, table: Table, now_s: float | None = None) -> float:
    """The time now, unless this computer's clock is behind the table's."""
    latest_s = connection.scalar(select(func.max(table.c.stored_s))) or 0
    return max(now_s or time.time(), latest_s + 0.001)


def add_edit(connection: Connection, table: Table, **values: Any) -> None:
    stamp = {"id": str(uuid.uuid4()), "stored_s": later_than_all(connection, table)}
    connection.execute(table.insert(), values | stamp)


def latest_edits(connection: Connection, table: Table, subject: str) -> list[Row[Any]]:
    """The latest edit for each value of the column `subject`, in the order in which those first appeared."""
    edits = sorted(connection.execute(select(table)), key=lambda edit: (edit.stored_s, edit.id))
    return list({getattr(edit, subject): edit for edit in edits}.values())
