"""Posts' arrival times and sources, unfinished work, erased people's traces, and tokens' parents."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0006"
down_revision = "0005"
Moment = sa.DateTime(timezone=True)
_SHORTEN = sa.text(
    """UPDATE credentials SET expires_at = maker.expires_at FROM credentials maker
    WHERE maker.id = credentials.parent_id
    AND maker.expires_at < coalesce(credentials.expires_at, 'infinity')"""
)


def upgrade() -> None:
    added: dict[str, list[sa.Column[Any]]] = {
        "posts": [sa.Column("arrived_at", Moment), _numbers("sources")],
        "evidence": [sa.Column("arrived_at", Moment)],
        "dead_letters": [sa.Column("history", sa.Boolean(), server_default="false", nullable=False)],
        "incidents": [sa.Column("first_attack", Moment), sa.Column("last_attack", Moment)],
        "tallies": [sa.Column("changed_at", Moment, server_default=sa.func.now(), nullable=False)],
        "tombstones": [_numbers("lengths")],
        "credentials": [
            sa.Column("parent_id", sa.BigInteger(), sa.ForeignKey("credentials.id", ondelete="CASCADE"))
        ],
        "subscriptions": [
            sa.Column("old_secret", sa.Text()),
            sa.Column("old_secret_until", Moment),
            sa.Column("resting_until", Moment),
        ],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)
    op.create_table("traces", _key("digest", sa.Text()), _key("alias", sa.Text()))
    op.create_table(
        "attempts",
        *(_key("subject", sa.Text()), _key("first", sa.BigInteger()), _key("last", sa.BigInteger())),
        sa.Column("alone", sa.Integer(), server_default="0", nullable=False),
        sa.Column("at", Moment, server_default=sa.func.now(), nullable=False),
    )
    op.create_table(
        "expiries",
        *(_key("topic", sa.Text()), _key("partition", sa.Integer()), _key("first", sa.BigInteger())),
        sa.Column("messages", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "seen",
        sa.Column("week", sa.Date(), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("gravity", sa.SmallInteger(), nullable=False),
        postgresql_partition_by="RANGE (week)",
    )

    op.create_index("seen_by_digest", "seen", ["digest"])
    op.create_index("ix_tallies_changed_at", "tallies", ["changed_at"])
    op.create_index("ix_traces_alias", "traces", ["alias"])
    op.create_index("tombstones_by_alias", "tombstones", ["alias"])
    op.drop_index("posts_by_target", "posts")
    op.create_index(
        "posts_by_target",
        "posts",
        ["target_id", "platform", sa.text("coalesce(arrived_at, created_at)")],
        postgresql_where=sa.text("target_id IS NOT NULL"),
    )
    name, key = "evidence_platform_post_id_fkey", ["platform", "post_id"]
    op.drop_constraint(name, "evidence")
    op.drop_constraint("posts_pkey", "posts")
    op.create_primary_key("posts_pkey", "posts", ["id", "platform"])
    op.create_foreign_key(name, "evidence", "posts", key, ["platform", "id"], onupdate="CASCADE")

    op.execute(
        """UPDATE incidents SET first_attack = episodes.first_attack, last_attack = episodes.last_attack
        FROM episodes WHERE episodes.id = incidents.id AND severity IS NOT NULL"""
    )
    # Posts that have expired were only blanked. Workers will now delete them.
    op.execute("UPDATE posts SET kept_since = 'epoch' WHERE context_since IS NULL AND kept_since IS NULL")
    # The audit log knows which token made which. One whose maker is already gone is left as it is.
    op.execute(
        """UPDATE credentials SET parent_id = maker.id
        FROM audit_log JOIN credentials maker ON maker.id = token_id
        WHERE action = 'token.created' AND (detail ->> 'token')::bigint = credentials.id"""
    )
    while op.get_bind().execute(_SHORTEN).rowcount:  # a generation at a time
        pass


def _key(name: str, kind: sa.types.TypeEngine[Any]) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _numbers(name: str) -> sa.Column[Any]:
    return sa.Column(name, ARRAY(sa.SmallInteger()), server_default="{}", nullable=False)
