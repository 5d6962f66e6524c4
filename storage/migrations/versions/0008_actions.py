"""Posts' links."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("posts", sa.Column("url", sa.Text()))
    op.add_column("posts", sa.Column("media", ARRAY(sa.Text()), server_default="{}", nullable=False))
