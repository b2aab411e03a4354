"""Alembic's entry point. `maps.store.database` passes it a connection that is already in a transaction."""

from alembic import context

from maps.store.database import VERSION_TABLE
from maps.store.schema import metadata

context.configure(
    connection=context.config.attributes["connection"], target_metadata=metadata, version_table=VERSION_TABLE
)
context.run_migrations()
