"""Posts' signals, candidate episodes, and incidents' kinds and harms."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    added: dict[str, list[sa.Column[Any]]] = {
        "posts": [
            sa.Column("hostility", sa.SmallInteger()),
            _words("harms"),
            _flag("distress"),
            _flag("quoting"),
            sa.Column("signals", ARRAY(sa.SmallInteger()), server_default="{}", nullable=False),
        ],
        "episodes": [sa.Column("notable_revision", sa.BigInteger(), server_default="0", nullable=False)],
        "incidents": [
            sa.Column(
                "assessed_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False
            ),
            *map(_words, ("kinds", "reasons", "harms")),
            *map(_flag, ("outside_victim", "quiet")),
        ],
        "participants": [*map(_flag, ("unclear", "provoked", "at_risk"))],
        "evidence": [_flag("distress"), sa.Column("aim", sa.Text()), sa.Column("quotes", sa.Text())],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)

    op.execute("UPDATE episodes SET notable_revision = revision")
    op.execute(
        """UPDATE incidents SET
            reasons = episodes.reasons,
            kinds = ARRAY(
                SELECT 'bullying' FROM participants WHERE incident_id = incidents.id
                AND coalesce(correction, role) IN ('victim', 'harasser', 'assistant') LIMIT 1
            ),
            announced_severity =
                CASE WHEN announced IS NOT NULL THEN coalesce(announced_severity, severity) END
        FROM episodes WHERE episodes.id = incidents.id AND severity IS NOT NULL"""
    )

    opened = sa.text("severity IS NOT NULL")
    for name, key in (
        ("incidents_by_priority", ["priority", "waiting_since", "id"]),
        ("incidents_by_opening", ["opened_at", "id"]),
    ):
        op.drop_index(name, "incidents")
        op.create_index(name, "incidents", key, postgresql_where=opened)
    op.create_index("candidates", "incidents", ["assessed_at"], postgresql_where=sa.text("severity IS NULL"))


def _flag(name: str) -> sa.Column[Any]:
    return sa.Column(name, sa.Boolean(), server_default="false", nullable=False)


def _words(name: str) -> sa.Column[Any]:
    return sa.Column(name, ARRAY(sa.Text()), server_default="{}", nullable=False)
