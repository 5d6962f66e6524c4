"""Review, search, accounts and the audit log."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

from upstander.core.folding import fold, grams

revision = "0002"
down_revision = "0001"

_APPEND_ONLY = [
    """CREATE FUNCTION upstander_refuse_change() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$""",
    """CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log
    FOR EACH STATEMENT EXECUTE FUNCTION upstander_refuse_change()""",
]
_FILL = [
    # A post that arrived after the latest report is not yet evidence, so these are as good as that report's.
    """UPDATE evidence e SET (author_id, created_at, arrival, language, flagged, score)
        = (p.author_id, p.created_at, p.arrival, p.language, p.flagged, p.score)
    FROM posts p WHERE (p.platform, p.id) = (e.platform, e.post_id)""",
    # Within a role, anonymous participants were stored in the order of their posts.
    """WITH people AS (
        SELECT incident_id, role, position,
            row_number() OVER (PARTITION BY incident_id, role ORDER BY position) AS n
        FROM participants WHERE author_id IS NULL
    ), written AS (
        SELECT incident_id, role, post_id,
            row_number() OVER (PARTITION BY incident_id, role ORDER BY created_at, arrival) AS n
        FROM evidence WHERE author_id IS NULL
    )
    UPDATE participants p SET post_id = written.post_id FROM people JOIN written USING (incident_id, role, n)
    WHERE (p.incident_id, p.position) = (people.incident_id, people.position)""",
    """UPDATE incidents i SET
        alert_revision = i.revision,
        waiting_since = opened_at,
        status = CASE WHEN e.merged_into IS NULL THEN 'open' ELSE 'merged' END,
        languages = ARRAY(SELECT DISTINCT language FROM evidence WHERE incident_id = i.id),
        attacks = (SELECT count(*) FROM evidence WHERE incident_id = i.id AND flagged),
        attackers = (
            SELECT count(DISTINCT coalesce(author_id, '')) FROM participants
            WHERE incident_id = i.id AND role IN ('harasser', 'assistant')
        )
    FROM episodes e WHERE e.id = i.id""",
    """INSERT INTO volumes (hour, platform, posts, scored, flagged)
    SELECT date_trunc('hour', coalesce(context_since, least(created_at, now())), 'UTC'), platform,
        count(*), count(score), count(*) FILTER (WHERE flagged)
    FROM posts GROUP BY 1, 2""",
]
_PASSAGES = """
    SELECT position, md5(string_agg(text, chr(10) ORDER BY arrival)), array_agg(text ORDER BY arrival) FROM (
        SELECT (row_number() OVER (ORDER BY e.arrival) - 1) / 40 AS position, e.arrival, p.text
        FROM evidence e JOIN posts p ON (p.platform, p.id) = (e.platform, e.post_id) WHERE incident_id = :id
    ) numbered GROUP BY position"""


def upgrade() -> None:
    _add_tables()
    for statement in (*_APPEND_ONLY, *_FILL):
        op.execute(statement)
    for column in ("created_at", "arrival", "language"):
        op.alter_column("evidence", column, nullable=False)
    op.drop_column("evidence", "role")  # it is its author's, in `participants`
    _index_text()


def _index_text() -> None:
    connection = op.get_bind()
    insert = sa.text("INSERT INTO passages VALUES (:id, :position, :digest, :text, :grams)")
    for incident in connection.scalars(sa.text("SELECT id FROM incidents")).all():
        for position, digest, texts in connection.execute(sa.text(_PASSAGES), {"id": incident}).all():
            text = "\n".join(map(fold, texts))
            row = {"id": incident, "position": position, "digest": digest, "text": text, "grams": grams(text)}
            connection.execute(insert, row)


def _add_tables() -> None:
    op.create_table(
        "accounts",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("name_key", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("disabled", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("language", sa.Text(), server_default="en", nullable=False),
        sa.Column("time_zone", sa.Text(), server_default="UTC", nullable=False),
        sa.Column("blur", sa.Boolean(), server_default="true", nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name_key"),
    )
    op.create_table(
        "audit_log",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column(
            "at", sa.DateTime(timezone=True), server_default=sa.text("clock_timestamp()"), nullable=False
        ),
        sa.Column("account", sa.Text(), nullable=True),
        sa.Column("token_id", sa.BigInteger(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("incident_id", sa.Text(), nullable=True),
        sa.Column("detail", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "sign_in_attempts",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("name_digest", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "volumes",
        sa.Column("hour", sa.DateTime(timezone=True), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("posts", sa.BigInteger(), nullable=False),
        sa.Column("scored", sa.BigInteger(), nullable=False),
        sa.Column("flagged", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("hour", "platform"),
    )
    op.create_table(
        "credentials",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=True),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("scopes", postgresql.ARRAY(sa.Text()), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["account_id"],
            ["accounts.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "corrections",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("incident_id", sa.Text(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=True),
        sa.Column(
            "at", sa.DateTime(timezone=True), server_default=sa.text("clock_timestamp()"), nullable=False
        ),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("author_id", sa.Text(), nullable=True),
        sa.Column("post_id", sa.Text(), nullable=True),
        sa.Column("role", sa.Text(), nullable=True),
        sa.Column("abusive", sa.Boolean(), nullable=True),
        sa.Column("text_digest", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["account_id"],
            ["accounts.id"],
        ),
        sa.ForeignKeyConstraint(
            ["incident_id"],
            ["incidents.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_corrections_incident_id"), "corrections", ["incident_id"], unique=False)
    op.create_table(
        "decisions",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("incident_id", sa.Text(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=True),
        sa.Column(
            "at", sa.DateTime(timezone=True), server_default=sa.text("clock_timestamp()"), nullable=False
        ),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("previous", sa.Text(), nullable=False),
        sa.Column("waiting_since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("undone_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["account_id"],
            ["accounts.id"],
        ),
        sa.ForeignKeyConstraint(
            ["incident_id"],
            ["incidents.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_decisions_incident_id"), "decisions", ["incident_id"], unique=False)
    op.create_table(
        "notes",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("incident_id", sa.Text(), nullable=False),
        sa.Column("account_id", sa.BigInteger(), nullable=True),
        sa.Column(
            "at", sa.DateTime(timezone=True), server_default=sa.text("clock_timestamp()"), nullable=False
        ),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["account_id"],
            ["accounts.id"],
        ),
        sa.ForeignKeyConstraint(
            ["incident_id"],
            ["incidents.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_notes_incident_id"), "notes", ["incident_id"], unique=False)
    op.create_table(
        "passages",
        sa.Column("incident_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("grams", postgresql.ARRAY(sa.Integer()), nullable=False),
        sa.ForeignKeyConstraint(
            ["incident_id"],
            ["incidents.id"],
        ),
        sa.PrimaryKeyConstraint("incident_id", "position"),
    )
    op.create_index("passages_by_gram", "passages", ["grams"], unique=False, postgresql_using="gin")
    op.create_table(
        "findings",
        sa.Column("decision_id", sa.BigInteger(), nullable=False),
        sa.Column("author_id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["decision_id"],
            ["decisions.id"],
        ),
        sa.PrimaryKeyConstraint("decision_id", "author_id"),
    )
    op.create_index(op.f("ix_findings_author_id"), "findings", ["author_id"], unique=False)
    op.create_index(
        "episodes_merged",
        "episodes",
        ["merged_into"],
        unique=False,
        postgresql_where=sa.text("merged_into IS NOT NULL"),
    )
    op.add_column("evidence", sa.Column("author_id", sa.Text(), nullable=True))
    op.add_column("evidence", sa.Column("created_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("evidence", sa.Column("arrival", sa.BigInteger(), nullable=True))
    op.add_column("evidence", sa.Column("language", sa.Text(), nullable=True))
    op.add_column("evidence", sa.Column("flagged", sa.Boolean(), nullable=True))
    op.add_column("evidence", sa.Column("score", sa.Double(), nullable=True))
    op.add_column("evidence", sa.Column("aimed_at", sa.Text(), nullable=True))
    op.add_column("evidence", sa.Column("abusive", sa.Boolean(), nullable=True))
    op.create_index("evidence_in_order", "evidence", ["incident_id", "created_at", "arrival"], unique=False)
    op.add_column(
        "incidents", sa.Column("alert_revision", sa.BigInteger(), server_default="0", nullable=False)
    )
    op.add_column("incidents", sa.Column("status", sa.Text(), server_default="open", nullable=False))
    op.add_column("incidents", sa.Column("version", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column(
        "incidents",
        sa.Column(
            "waiting_since", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False
        ),
    )
    op.add_column("incidents", sa.Column("holder_id", sa.BigInteger(), nullable=True))
    op.add_column("incidents", sa.Column("held_until", sa.DateTime(timezone=True), nullable=True))
    op.add_column(
        "incidents", sa.Column("languages", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False)
    )
    op.add_column("incidents", sa.Column("attackers", sa.Integer(), server_default="0", nullable=False))
    op.add_column("incidents", sa.Column("attacks", sa.Integer(), server_default="0", nullable=False))
    op.add_column("incidents", sa.Column("growth", sa.Integer(), server_default="0", nullable=False))
    op.add_column(
        "incidents",
        sa.Column(
            "priority",
            sa.BigInteger(),
            sa.Computed(
                "CASE severity WHEN 'critical' THEN 1 WHEN 'high' THEN 2 WHEN 'medium' THEN 3 ELSE 4 END"
                " * 10000000000 - growth",
                persisted=True,
            ),
            nullable=False,
        ),
    )
    op.create_index("incidents_by_opening", "incidents", ["opened_at", "id"], unique=False)
    op.create_index("incidents_by_priority", "incidents", ["priority", "waiting_since", "id"], unique=False)
    op.create_index(
        "incidents_growing", "incidents", ["id"], unique=False, postgresql_where=sa.text("growth > 0")
    )
    op.create_index(
        "incidents_held",
        "incidents",
        ["holder_id"],
        unique=False,
        postgresql_where=sa.text("holder_id IS NOT NULL"),
    )
    op.create_foreign_key("incidents_holder_id_fkey", "incidents", "accounts", ["holder_id"], ["id"])
    op.add_column("participants", sa.Column("post_id", sa.Text(), nullable=True))
    op.add_column("participants", sa.Column("correction", sa.Text(), nullable=True))
    op.create_index("participants_by_author", "participants", ["author_id", "incident_id"], unique=False)
    op.create_index(
        "participants_by_name", "participants", [sa.literal_column("lower(author_name)")], unique=False
    )
    op.create_index(
        "victims",
        "participants",
        ["incident_id"],
        unique=False,
        postgresql_where=sa.text("coalesce(correction, role) = 'victim'"),
    )
