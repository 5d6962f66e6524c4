"""Live feeds' cursors and totals."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0007"
down_revision = "0006"
Moment = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "feeds",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("follower", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("cursor", JSONB(), server_default="{}", nullable=False),
        sa.Column("saved_at", Moment, nullable=False),
        sa.Column("heard_at", Moment, server_default=sa.func.now(), nullable=False),
        *(
            sa.Column(name, sa.BigInteger(), server_default="0", nullable=False)
            for name in ("sent", "skipped", "rejected", "retries", "gaps")
        ),
        *(
            sa.Column(name, sa.Double(), server_default="0", nullable=False)
            for name in ("gap_seconds", "offline_seconds", "behind_seconds")
        ),
    )
