"""Subscriptions, erasure, retention, versions of posts, and measurements."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0003"
down_revision = "0002"

# Each period of retention starts now, so that the upgrade itself deletes nothing.
_FILL = [
    "UPDATE posts SET kept_since = now() WHERE context_since IS NULL AND text != ''",
    "UPDATE posts SET edited = true WHERE edited_at IS NOT NULL",
    """UPDATE incidents i SET announced_severity = severity, announced_reasons = e.reasons
    FROM episodes e WHERE e.id = i.id""",
]


def upgrade() -> None:
    op.create_table(
        "measurements",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("bound", sa.Double(), nullable=False),
        sa.Column("observations", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", "bound"),
    )
    op.create_table(
        "subscriptions",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=True),
        sa.Column("types", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("severities", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("platforms", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("include_text", sa.Boolean(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "tombstones",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("erased_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "versions",
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("post_id", sa.Text(), nullable=False),
        sa.Column("written_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("flagged", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("platform", "post_id", "written_at"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("subscription_id", sa.BigInteger(), nullable=False),
        sa.Column("incident_id", sa.Text(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.Column("state", sa.Text(), server_default="pending", nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("failing_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("attempts", postgresql.JSONB(astext_type=sa.Text()), server_default="[]", nullable=False),
        sa.ForeignKeyConstraint(["subscription_id"], ["subscriptions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("deliveries_by_subscription", "deliveries", ["subscription_id", "id"], unique=False)
    op.create_index(
        "deliveries_due",
        "deliveries",
        ["subscription_id", "due_at"],
        unique=False,
        postgresql_where=sa.text("state = 'pending'"),
    )
    op.create_index(op.f("ix_deliveries_created_at"), "deliveries", ["created_at"], unique=False)
    op.create_index(op.f("ix_deliveries_incident_id"), "deliveries", ["incident_id"], unique=False)
    op.add_column(
        "dead_letters",
        sa.Column("stored_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
    )
    op.add_column("episodes", sa.Column("sent_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("incidents", sa.Column("announced_severity", sa.Text(), nullable=True))
    op.add_column("incidents", sa.Column("announced_reasons", postgresql.ARRAY(sa.Text()), nullable=True))
    op.add_column("incidents", sa.Column("announced_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("incidents", sa.Column("updates", sa.Integer(), server_default="0", nullable=False))
    op.add_column("incidents", sa.Column("update_due", sa.DateTime(timezone=True), nullable=True))
    op.create_index(
        "incidents_to_announce",
        "incidents",
        ["update_due"],
        unique=False,
        postgresql_where=sa.text("update_due IS NOT NULL"),
    )
    op.add_column("outbox", sa.Column("caused_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("posts", sa.Column("kept_since", sa.DateTime(timezone=True), nullable=True))
    op.add_column("posts", sa.Column("edited", sa.Boolean(), server_default="false", nullable=False))
    op.add_column("posts", sa.Column("erased", sa.Boolean(), server_default="false", nullable=False))
    op.create_index(
        "posts_kept",
        "posts",
        ["kept_since"],
        unique=False,
        postgresql_where=sa.text("kept_since IS NOT NULL"),
    )
    for statement in _FILL:
        op.execute(statement)
