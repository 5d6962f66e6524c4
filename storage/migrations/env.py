"""Alembic's entry point. storage.schema supplies the connection and owns its transaction."""

from alembic import context

from storage.pipeline.seen import PREFIX
from storage.schema import VERSION_TABLE
from storage.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    include_name=lambda name, kind, _: kind != "table" or not str(name).startswith(PREFIX),
)
context.run_migrations()
