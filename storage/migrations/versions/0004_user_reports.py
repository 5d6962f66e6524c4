"""Reports by a platform's users."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "user_reports",
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("post_id", sa.Text(), nullable=False),
        sa.Column("reporter_id", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("filed", sa.Boolean(), server_default="false", nullable=False),
        sa.PrimaryKeyConstraint("platform", "id"),
    )
    op.create_index("user_reports_by_post", "user_reports", ["platform", "post_id"], unique=False)
    op.create_index(
        "user_reports_waiting",
        "user_reports",
        ["platform"],
        unique=False,
        postgresql_where=sa.text("NOT filed"),
    )
    op.add_column("incidents", sa.Column("reports", sa.Integer(), server_default="0", nullable=False))
    op.add_column("incidents", sa.Column("reported_posts", sa.Integer(), server_default="0", nullable=False))
