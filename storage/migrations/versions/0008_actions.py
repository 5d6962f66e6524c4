"""Actions and appeals, chapters, links, each platform's settings, and what teams teach."""

import hashlib
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from upstander.core.folding import fold, grams

revision = "0008"
down_revision = "0007"
Moment, Big, Text = sa.DateTime(timezone=True), sa.BigInteger(), sa.Text()
_ACTIONS = [
    ("remove", "Remove", "post", False, "We have removed your post.", "low"),
    ("warn", "Warn", "person", False, "We are warning you about what you have posted.", "low"),
    ("mute", "Mute", "person", False, "We have stopped you from posting for a time.", "high"),
    ("suspend", "Suspend", "person", False, "We have suspended your account.", "critical"),
    (
        "support",
        "Offer support",
        "person",
        True,
        "We are concerned for you. Support is available if you would like it.",
        "low",
    ),
]
_POLICIES = [
    (
        "violence",
        "Threats and violence",
        "Do not threaten anybody, wish them dead or urge them to harm themselves.",
        ["threat", "death"],
    ),
    ("privacy", "Privacy", "Do not expose anybody’s private details.", ["exposure"]),
    (
        "sexual",
        "Sexual harassment",
        "Do not aim sexual abuse or unwanted sexual remarks at anybody.",
        ["sexual"],
    ),
    ("hate", "Hate", "Do not attack people for who they are.", ["identity"]),
    (
        "bullying",
        "Bullying and harassment",
        "Do not insult, humiliate or shut out anybody, or spread rumours about them.",
        [],
    ),
]
_NAMES = sa.text(
    """SELECT incident_id, array_agg(coalesce(author_name, author_id, '') ORDER BY position) FROM participants
    WHERE incident_id > :after GROUP BY incident_id ORDER BY incident_id LIMIT 500"""
)


def upgrade() -> None:
    _add_columns()
    _create_tables()
    _create_indexes()
    op.execute(
        """UPDATE incidents SET ruled_version = version,
        decided_version = CASE WHEN status IN ('confirmed', 'dismissed') THEN version END"""
    )
    op.execute("UPDATE decisions SET previously_decided = 0 WHERE previous IN ('confirmed', 'dismissed')")
    op.execute(
        """UPDATE decisions SET overturned_by = next.id FROM (
            SELECT id AS earlier, lead(id) OVER later AS id, lead(outcome) OVER later AS outcome
            FROM decisions WHERE undone_at IS NULL AND outcome != 'escalated'
            WINDOW later AS (PARTITION BY incident_id ORDER BY id)
        ) AS next
        WHERE next.earlier = decisions.id AND decisions.outcome = 'confirmed' AND next.outcome = 'dismissed'
        """
    )
    op.execute(
        """UPDATE evidence SET reported = true FROM user_reports WHERE filed
        AND (user_reports.platform, user_reports.post_id) = (evidence.platform, evidence.post_id)"""
    )
    op.execute(
        "UPDATE subscriptions SET types = types || '{appeal.decided}' WHERE 'incident.decided' = ANY(types)"
    )
    op.drop_column("incidents", "reported_posts")
    op.drop_table("findings")  # copies of the model's roles, which `participants` has
    _index_names()


def _add_columns() -> None:
    op.drop_column("incidents", "priority")
    priority = sa.Computed(
        "CASE severity WHEN 'critical' THEN 1 WHEN 'high' THEN 2 WHEN 'medium' THEN 3 ELSE 4 END"
        " * 10000000000 - growth - CASE WHEN 'welfare' = ANY(kinds) THEN 100000000000 ELSE 0 END",
        persisted=True,
    )
    added = {
        "posts": [_optional("url"), _words("media"), _words("terms")],
        "accounts": [_words("platforms"), sa.Column("subject", Text, unique=True)],
        "corrections": [
            _optional("severity"),
            _optional("suggested_severity"),
            _optional("seen_version", Big),
            _optional("decision_id", Big),
        ],
        "decisions": [
            *(_optional(name, Big) for name in ("seen_version", "previously_decided", "overturned_by")),
            _required("held", sa.Boolean(), "false"),
        ],
        "evidence": [
            _required("chapter", sa.Integer(), "0"),
            _required("version", Big, "0"),
            _required("reported", sa.Boolean(), "false"),
        ],
        "incidents": [
            *(
                _required("ruled_version", Big, "0"),
                _optional("decided_version", Big),
                _optional("suggested_severity"),
            ),
            *(_required("chapters", JSONB(), "[]"), _optional("margin", sa.Double())),
            sa.Column("priority", Big, priority, nullable=False),
        ],
        "participants": [_optional("parts", JSONB())],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)


def _create_tables() -> None:
    now, enabled = sa.func.now(), "enabled"
    action_types = op.create_table(
        "action_types",
        *(_key("id"), _required("name"), _required("applies_to"), _required("supportive", sa.Boolean())),
        *(
            _required("notice"),
            _optional("suggested_from"),
            _required(enabled, sa.Boolean()),
            _counted("position"),
        ),
    )
    policies = op.create_table(
        "policies",
        *(_key("id"), _required("name"), _required("rule"), _required("harms", ARRAY(Text))),
        *(_required(enabled, sa.Boolean()), _counted("position")),
    )
    for table, rows in ((action_types, _ACTIONS), (policies, _POLICIES)):
        for row in rows:
            op.get_bind().execute(
                table.insert().values(dict(zip(table.c.keys(), (*row, True), strict=False)))
            )
    op.create_table(
        "actions",
        *(
            _counted("id", primary_key=True),
            _part_of("decision_id", "decisions.id"),
            _required("platform"),
            _required("type"),
        ),
        *(_optional("post_id"), _optional("author_id"), _optional("policy"), _required("statement")),
        _optional("withdrawn_at", Moment),
    )
    op.create_table(
        "appeals",
        *(_part_of("action_id", "actions.id", primary_key=True), _required("id"), _required("text")),
        *(_required("filed_at", Moment, now), _optional("outcome"), _optional("reason")),
        *(sa.Column("account_id", Big, sa.ForeignKey("accounts.id")), _optional("decided_at", Moment)),
    )
    op.create_table(
        "unread",
        sa.Column("incident_id", Text, sa.ForeignKey("incidents.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("account_id", Big, sa.ForeignKey("accounts.id"), primary_key=True, autoincrement=False),
        _required("version", Big),
    )
    op.create_table("watchlist", _key("platform"), _key("author_id"), _required("added_at", Moment, now))
    op.create_table(
        "communities", _key("platform"), _required("settings", JSONB()), _required("revision", Big, "1")
    )
    op.create_table("locks", _key("digest", Big), prefixes=["UNLOGGED"])
    op.create_table(
        "adapters",
        *(
            _counted("id", primary_key=True),
            _required("state"),
            _optional("version"),
            _optional("weights", JSONB()),
        ),
        *(_optional("trial", JSONB()), _required("tries", sa.Integer(), "0")),
        *(_required("created_at", Moment, now), _optional("changed_at", Moment)),
    )
    op.create_table(
        "shadow_threads",
        *(_part_of("adapter_id", "adapters.id", primary_key=True), _key("platform"), _key("thread")),
        *(_required("post_id"), _required("live", ARRAY(Text)), _required("candidate", ARRAY(Text))),
        sa.ForeignKeyConstraint(
            ["platform", "post_id"], ["posts.platform", "posts.id"], onupdate="CASCADE", ondelete="CASCADE"
        ),
    )


def _create_indexes() -> None:
    op.drop_index("participants_by_name", "participants")
    op.drop_index("posts_by_thread", "posts")
    op.drop_index("posts_by_parent", "posts")
    for name, table, columns, where in (
        ("posts_by_thread", "posts", "thread_id platform arrival", None),
        ("posts_by_parent", "posts", "parent_id platform", None),
        ("posts_by_author", "posts", "author_id platform", "author_id IS NOT NULL"),
        ("posts_flagged", "posts", "arrival", "flagged"),
        ("incidents_by_priority", "incidents", "priority waiting_since id", "severity IS NOT NULL"),
        ("evidence_by_chapter", "evidence", "incident_id chapter arrival", None),
        ("decisions_by_time", "decisions", "at", None),
        ("decisions_overturned", "decisions", "overturned_by", "overturned_by IS NOT NULL"),
        ("ix_actions_author_id", "actions", "author_id", None),
        ("ix_actions_decision_id", "actions", "decision_id", None),
        ("appeals_waiting", "appeals", "filed_at", "outcome IS NULL"),
        ("audit_by_account", "audit_log", "account id", None),
        ("audit_by_action", "audit_log", "action id", None),
        ("audit_by_incident", "audit_log", "incident_id", "incident_id IS NOT NULL"),
        ("shadow_threads_by_post", "shadow_threads", "platform post_id", None),
    ):
        op.create_index(name, table, columns.split(), postgresql_where=sa.text(where) if where else None)
    # Most ids that a batch looks up have no replies. Where a few threads hold most posts, Postgres would
    # expect each id to match them all, and would read the whole table for it.
    for column in ("thread_id", "parent_id"):
        op.execute(f"ALTER TABLE posts ALTER {column} SET (n_distinct = -0.1)")
    op.execute("ANALYZE posts")


def _index_names() -> None:
    """Each incident gets a passage with its participants' names."""
    connection, after = op.get_bind(), ""
    passages = sa.Table("passages", sa.MetaData(), autoload_with=connection)
    while found := connection.execute(_NAMES, {"after": after}).all():
        rows = []
        for after, names in found:
            digest = hashlib.md5("\n".join(names).encode(), usedforsecurity=False).hexdigest()
            text = "\n".join(map(fold, names))
            rows.append(
                {"incident_id": after, "position": -1, "digest": digest, "text": text, "grams": grams(text)}
            )
        connection.execute(passages.insert(), rows)


def _key(name: str, kind: Any = Text) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _counted(name: str, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, Big, sa.Identity(), nullable=False, **options)


def _part_of(name: str, key: str, **options: Any) -> sa.Column[Any]:
    return sa.Column(
        name, Big, sa.ForeignKey(key, ondelete="CASCADE"), nullable=False, autoincrement=False, **options
    )


def _required(name: str, kind: Any = Text, default: Any = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def _optional(name: str, kind: Any = Text) -> sa.Column[Any]:
    return sa.Column(name, kind)


def _words(name: str) -> sa.Column[Any]:
    return _required(name, ARRAY(Text), "{}")
