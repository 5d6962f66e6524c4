"""The tables. Changing one needs a migration in storage/migrations/versions."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Computed,
    Date,
    DateTime,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.schema import SchemaItem

metadata = MetaData()
Moment = DateTime(timezone=True)
Texts, Numbers = (ARRAY(kind, as_tuple=True, dimensions=1) for kind in (Text, SmallInteger))

posts = Table(
    "posts",
    metadata,
    Column("platform", Text),
    Column("id", Text),
    Column("thread_id", Text, nullable=False),
    Column("parent_id", Text),
    Column("author_id", Text),
    Column("author_name", Text),
    Column("target_id", Text),
    Column("text", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("edited_at", Moment),
    Column("deleted", Boolean, nullable=False),
    Column("language", Text, nullable=False),
    Column("score", Double),
    Column("flagged", Boolean),
    Column("threat", Boolean, nullable=False),
    Column("words", Texts, nullable=False),
    Column("model", Text),
    Column("arrival", BigInteger, Identity(), nullable=False),
    Column("context_since", Moment, server_default=func.now()),  # null once expiry has kept it
    Column("kept_since", Moment),  # when expiry last kept it, as flagged, distress or evidence
    Column("edited", Boolean, nullable=False, server_default="false"),
    Column("erased", Boolean, nullable=False, server_default="false"),
    Column("hostility", SmallInteger),
    Column("harms", Texts, nullable=False, server_default="{}"),
    Column("distress", Boolean, nullable=False, server_default="false"),
    Column("quoting", Boolean, nullable=False, server_default="false"),
    Column("signals", Numbers, nullable=False, server_default="{}"),
    Column("arrived_at", Moment),
    Column("sources", Numbers, nullable=False, server_default="{}"),
    Column("url", Text),
    Column("media", Texts, nullable=False, server_default="{}"),
    Column("terms", Texts, nullable=False, server_default="{}"),
    # No index begins with the platform. Postgres takes one that it has not yet counted to have no posts, and
    # would read them all for each batch.
    PrimaryKeyConstraint("id", "platform"),
    Index("posts_kept", "kept_since", postgresql_where=text("kept_since IS NOT NULL")),
    Index("posts_by_thread", "thread_id", "platform", "arrival"),
    Index("posts_by_author", "author_id", "platform", postgresql_where=text("author_id IS NOT NULL")),
    Index("posts_flagged", "arrival", postgresql_where=text("flagged")),
    Index("posts_by_parent", "parent_id", "platform"),
    Index(
        "posts_by_target",
        "target_id",
        "platform",
        func.coalesce(text("arrived_at"), text("created_at")),
        postgresql_where=text("target_id IS NOT NULL"),
    ),
    Index("posts_to_expire", "context_since", postgresql_where=text("context_since IS NOT NULL")),
)

seen = Table(
    "seen",
    metadata,
    Column("week", Date, nullable=False),
    Column("digest", BigInteger, nullable=False),
    Column("gravity", SmallInteger, nullable=False),
    Index("seen_by_digest", "digest"),
    postgresql_partition_by="RANGE (week)",
)

# The versions of a flagged or distress post other than the one that stands.
versions = Table(
    "versions",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("post_id", Text, primary_key=True),
    Column("written_at", Moment, primary_key=True),
    Column("text", Text, nullable=False),
    Column("score", Double),
    Column("flagged", Boolean),
)

# People who have been erased, known only by a digest of their platform and id.
tombstones = Table(
    "tombstones",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("alias", Text, nullable=False),
    Column("erased_at", Moment, nullable=False),
    Column("lengths", ARRAY(SmallInteger), nullable=False, server_default="{}"),  # of their id and names
    Index("tombstones_by_alias", "alias"),
)

# Digests of an erased person's names, threads and words, by which later arrivals are redacted.
traces = Table(
    "traces",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("alias", Text, primary_key=True, index=True),
)

# Work that has begun and not finished. A row that is found again was left by a worker that ended.
attempts = Table(
    "attempts",
    metadata,
    Column("subject", Text, primary_key=True),  # a partition, or an episode
    Column("first", BigInteger, primary_key=True),
    Column("last", BigInteger, primary_key=True),
    Column("alone", Integer, nullable=False, server_default="0"),  # how often it was tried on its own
    Column("at", Moment, nullable=False, server_default=func.now()),
)

# Always empty to others: a transaction holds a name by having inserted it. See storage/pipeline/locks.py.
locks = Table(
    "locks",
    metadata,
    Column("digest", BigInteger, primary_key=True, autoincrement=False),
    prefixes=["UNLOGGED"],
)

# Messages that Kafka deleted before a worker had read them.
expiries = Table(
    "expiries",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("first", BigInteger, primary_key=True),
    Column("messages", BigInteger, nullable=False),
)

tallies = Table(
    "tallies",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("level", Double, nullable=False),
    Column("posts", BigInteger, nullable=False),
    Column("first_attack", Moment),
    Column("last_attack", Moment),
    Column("threads", ARRAY(Text), nullable=False),
    Column("changed_at", Moment, nullable=False, server_default=func.now(), index=True),
)

# The detect agent writes this, so that it need not wait for the roles agent, which writes `incidents`.
episodes = Table(
    "episodes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("platform", Text, nullable=False),
    Column("first_attack", Moment, nullable=False),
    Column("last_attack", Moment, nullable=False),
    Column("threads", ARRAY(Text), nullable=False),
    Column("targets", ARRAY(Text), nullable=False),
    Column("reasons", ARRAY(Text), nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("merged_into", Text),
    Column("sent_at", Moment),
    Column("notable_revision", BigInteger, nullable=False, server_default="0"),
    Index("episodes_by_thread", "threads", postgresql_using="gin"),
    Index("episodes_by_target", "targets", postgresql_using="gin"),
    Index("episodes_merged", "merged_into", postgresql_where=text("merged_into IS NOT NULL")),
)

# The lowest comes first: welfare, then by severity, then by growth.
_PRIORITY = (
    "CASE severity WHEN 'critical' THEN 1 WHEN 'high' THEN 2 WHEN 'medium' THEN 3 ELSE 4 END"
    " * 10000000000 - growth - CASE WHEN 'welfare' = ANY(kinds) THEN 100000000000 ELSE 0 END"
)
_OPENED = text("severity IS NOT NULL")
# A row for each episode that has been assessed. One with no severity is only a candidate, which nobody sees.
incidents = Table(
    "incidents",
    metadata,
    Column("id", Text, ForeignKey("episodes.id"), primary_key=True),
    Column("revision", BigInteger, nullable=False),  # the episode's, when its roles were last decided
    Column("thread_ids", ARRAY(Text), nullable=False),
    Column("severity", Text),
    Column("size", Integer, nullable=False),
    Column("announced", Text),  # a digest of what alerts have said, or will at `update_due`
    Column("announced_severity", Text),  # the highest so far; null until its first alert
    Column("announced_reasons", ARRAY(Text)),  # every reason and kind so far
    Column("announced_at", Moment),
    Column("updates", Integer, nullable=False, server_default="0"),
    Column("update_due", Moment),
    Column("opened_at", Moment, nullable=False, server_default=func.now()),
    Column("alert_revision", BigInteger, nullable=False, server_default="0"),
    Column("status", Text, nullable=False, server_default="open"),
    Column("version", BigInteger, nullable=False, server_default="0"),  # rises with all that a page shows
    Column("ruled_version", BigInteger, nullable=False, server_default="0"),  # when a person last changed it
    Column("decided_version", BigInteger),  # the one that its latest confirmation or dismissal was made on
    Column("waiting_since", Moment, nullable=False, server_default=func.now()),
    Column("holder_id", BigInteger, ForeignKey("accounts.id")),
    Column("held_until", Moment),
    Column("languages", ARRAY(Text), nullable=False, server_default="{}"),
    Column("attackers", Integer, nullable=False, server_default="0"),
    Column("attacks", Integer, nullable=False, server_default="0"),
    Column("reports", Integer, nullable=False, server_default="0"),  # by users
    Column("growth", Integer, nullable=False, server_default="0"),  # attacks in the last hour
    Column("priority", BigInteger, Computed(_PRIORITY, persisted=True), nullable=False),
    Column("assessed_at", Moment, nullable=False, server_default=func.now()),
    Column("kinds", ARRAY(Text), nullable=False, server_default="{}"),
    Column("reasons", ARRAY(Text), nullable=False, server_default="{}"),
    Column("harms", ARRAY(Text), nullable=False, server_default="{}"),
    Column("outside_victim", Boolean, nullable=False, server_default="false"),
    Column("quiet", Boolean, nullable=False, server_default="false"),
    Column("first_attack", Moment),  # by the posts' own dates
    Column("last_attack", Moment),
    Column("suggested_severity", Text),  # if a moderator has set another
    Column("chapters", JSONB, nullable=False, server_default="[]"),
    Column("margin", Double),  # the highest of its chapters'
    Index("incidents_by_priority", "priority", "waiting_since", "id", postgresql_where=_OPENED),
    Index("incidents_by_opening", "opened_at", "id", postgresql_where=_OPENED),
    Index("candidates", "assessed_at", postgresql_where=text("severity IS NULL")),
    Index("incidents_to_announce", "update_due", postgresql_where=text("update_due IS NOT NULL")),
    Index("incidents_held", "holder_id", postgresql_where=text("holder_id IS NOT NULL")),
    Index("incidents_growing", "id", postgresql_where=text("growth > 0")),
)

participants = Table(
    "participants",
    metadata,
    Column("incident_id", Text, ForeignKey("incidents.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("author_id", Text),
    Column("author_name", Text),
    Column("role", Text, nullable=False),  # the model's
    Column("confidence", Double, nullable=False),
    Column("post_id", Text),  # for the author of an anonymous post
    Column("correction", Text),  # a copy of the latest in `corrections`
    Column("unclear", Boolean, nullable=False, server_default="false"),
    Column("provoked", Boolean, nullable=False, server_default="false"),
    Column("at_risk", Boolean, nullable=False, server_default="false"),
    Column("parts", JSONB(none_as_null=True)),  # by chapter; null if they are only in the first
    Index("participants_by_author", "author_id", "incident_id"),
    Index("victims", "incident_id", postgresql_where=text("coalesce(correction, role) = 'victim'")),
)

evidence = Table(
    "evidence",
    metadata,
    Column("incident_id", Text, ForeignKey("incidents.id"), primary_key=True),
    Column("post_id", Text, primary_key=True),
    Column("platform", Text, nullable=False),
    # Copied from the post at each assessment, so that a long incident is summed up without reading posts.
    Column("author_id", Text),
    Column("created_at", Moment, nullable=False),
    Column("arrival", BigInteger, nullable=False),
    Column("language", Text, nullable=False),
    Column("flagged", Boolean),
    Column("score", Double),
    Column("aimed_at", Text),
    Column("abusive", Boolean),  # a copy of the latest in `corrections`
    Column("distress", Boolean, nullable=False, server_default="false"),
    Column("aim", Text),
    Column("quotes", Text),  # the post whose abuse it only repeats, which makes it harmless in this incident
    Column("arrived_at", Moment),
    Column("chapter", Integer, nullable=False, server_default="0"),
    Column("version", BigInteger, nullable=False, server_default="0"),  # the incident's, when this was new
    Column("reported", Boolean, nullable=False, server_default="false"),
    ForeignKeyConstraint(["platform", "post_id"], ["posts.platform", "posts.id"], onupdate="CASCADE"),
    Index("evidence_by_post", "platform", "post_id"),
    Index("evidence_by_chapter", "incident_id", "chapter", "arrival"),
    Index("evidence_in_order", "incident_id", "created_at", "arrival"),
)

# An incident's text, folded, in pieces of a few dozen posts.
passages = Table(
    "passages",
    metadata,
    Column("incident_id", Text, ForeignKey("incidents.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("grams", ARRAY(Integer), nullable=False),
    Index("passages_by_gram", "grams", postgresql_using="gin"),
)

# Posts by the hour of their arrival.
volumes = Table(
    "volumes",
    metadata,
    Column("hour", Moment, primary_key=True),
    Column("platform", Text, primary_key=True),
    Column("posts", BigInteger, nullable=False),
    Column("scored", BigInteger, nullable=False),
    Column("flagged", BigInteger, nullable=False),
)


def _action(name: str, *columns: SchemaItem) -> Table:
    """Something done to an incident. With no account, Upstander did it."""
    return Table(
        name,
        metadata,
        Column("id", BigInteger, Identity(), primary_key=True),
        Column("incident_id", Text, ForeignKey("incidents.id"), nullable=False, index=True),
        Column("account_id", BigInteger, ForeignKey("accounts.id")),
        Column("at", Moment, nullable=False, server_default=func.clock_timestamp()),
        *columns,
    )


# Every change of status, reopenings included.
decisions = _action(
    "decisions",
    Column("outcome", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("previous", Text, nullable=False),
    Column("waiting_since", Moment, nullable=False),
    Column("version", BigInteger, nullable=False),  # the incident's, just afterwards
    Column("undone_at", Moment),
    Column("seen_version", BigInteger),  # the one that its author sent
    Column("previously_decided", BigInteger),  # the incident's `decided_version` before it
    Column("overturned_by", BigInteger),  # for a confirmation, the dismissal that took its place
    Column("held", Boolean, nullable=False, server_default="false"),  # its author had claimed the incident
    Index("decisions_overturned", "overturned_by", postgresql_where=text("overturned_by IS NOT NULL")),
    Index("decisions_by_time", "at"),
)
notes = _action("notes", Column("text", Text, nullable=False))
# Of a role, a flag or the severity. The latest stands, and a null value withdraws the earlier ones.
corrections = _action(
    "corrections",
    Column("kind", Text, nullable=False),
    Column("author_id", Text),
    Column("post_id", Text),
    Column("role", Text),
    Column("abusive", Boolean),
    Column("text_digest", Text),  # a flag's correction lapses when its post is edited
    Column("severity", Text),
    Column("suggested_severity", Text),
    Column("seen_version", BigInteger),  # for a severity, the one up to which its author had read the posts
    Column("decision_id", BigInteger),  # for a role that was affirmed with a confirmation, and lapses with it
)

# Whoever was refused for posts that they had not read, with the version that those came after.
unread = Table(
    "unread",
    metadata,
    Column("incident_id", Text, ForeignKey("incidents.id", ondelete="CASCADE"), primary_key=True),
    Column("account_id", BigInteger, ForeignKey("accounts.id"), primary_key=True, autoincrement=False),
    Column("version", BigInteger, nullable=False),
)

user_reports = Table(
    "user_reports",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("post_id", Text, nullable=False),
    Column("reporter_id", Text),
    Column("reason", Text),
    Column("at", Moment, nullable=False, server_default=func.now()),
    Column("filed", Boolean, nullable=False, server_default="false"),
    Index("user_reports_by_post", "platform", "post_id"),
    Index("user_reports_waiting", "platform", postgresql_where=text("NOT filed")),
)

# What a decision may ask a platform to do, and the policies that it may cite. Admins edit both.
action_types = Table(
    "action_types",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", BigInteger, Identity(), nullable=False),
    Column("name", Text, nullable=False),
    Column("applies_to", Text, nullable=False),
    Column("supportive", Boolean, nullable=False),
    Column("notice", Text, nullable=False),
    Column("suggested_from", Text),  # the lowest severity at which it is chosen in advance
    Column("enabled", Boolean, nullable=False),
)
policies = Table(
    "policies",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", BigInteger, Identity(), nullable=False),
    Column("name", Text, nullable=False),
    Column("rule", Text, nullable=False),
    Column("harms", ARRAY(Text), nullable=False),
    Column("enabled", Boolean, nullable=False),
)

actions = Table(
    "actions",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column(
        "decision_id", BigInteger, ForeignKey("decisions.id", ondelete="CASCADE"), nullable=False, index=True
    ),
    Column("platform", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("post_id", Text),
    Column("author_id", Text, index=True),
    Column("policy", Text),
    Column("statement", Text, nullable=False),
    Column("withdrawn_at", Moment),  # when a correction cleared its subject
)

appeals = Table(
    "appeals",
    metadata,
    Column(
        "action_id",
        BigInteger,
        ForeignKey("actions.id", ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("id", Text, nullable=False),  # the platform's own
    Column("text", Text, nullable=False),
    Column("filed_at", Moment, nullable=False, server_default=func.now()),
    Column("outcome", Text),
    Column("reason", Text),
    Column("account_id", BigInteger, ForeignKey("accounts.id")),
    Column("decided_at", Moment),
    Index("appeals_waiting", "filed_at", postgresql_where=text("outcome IS NULL")),
)

watchlist = Table(
    "watchlist",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("author_id", Text, primary_key=True),
    Column("added_at", Moment, nullable=False, server_default=func.now()),
)

communities = Table(
    "communities",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("settings", JSONB, nullable=False),
    Column("revision", BigInteger, nullable=False, server_default="1"),
)

adapters = Table(
    "adapters",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("state", Text, nullable=False),
    Column("version", Text),
    Column("weights", JSONB(none_as_null=True)),
    Column("trial", JSONB(none_as_null=True)),
    Column("tries", Integer, nullable=False, server_default="0"),
    Column("created_at", Moment, nullable=False, server_default=func.now()),
    Column("changed_at", Moment),  # in shadow, also the time up to which posts have been sampled
)

shadow_threads = Table(
    "shadow_threads",
    metadata,
    Column(
        "adapter_id",
        BigInteger,
        ForeignKey("adapters.id", ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("platform", Text, primary_key=True),
    Column("thread", Text, primary_key=True),  # a digest
    Column("post_id", Text, nullable=False),
    Column("live", ARRAY(Text), nullable=False),
    Column("candidate", ARRAY(Text), nullable=False),
    ForeignKeyConstraint(
        ["platform", "post_id"], ["posts.platform", "posts.id"], onupdate="CASCADE", ondelete="CASCADE"
    ),
    Index("shadow_threads_by_post", "platform", "post_id"),
)

accounts = Table(
    "accounts",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("name", Text, nullable=False),
    Column("name_key", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text),  # null until the invitation is taken up
    Column("disabled", Boolean, nullable=False, server_default="false"),
    Column("language", Text, nullable=False, server_default="en"),
    Column("time_zone", Text, nullable=False, server_default="UTC"),
    Column("blur", Boolean, nullable=False, server_default="true"),
    Column("platforms", ARRAY(Text), nullable=False, server_default="{}"),  # empty for all
    Column("subject", Text, unique=True),  # who they are at the OpenID provider
)

# Sessions, API tokens and invitations. Only a digest of each secret is stored.
credentials = Table(
    "credentials",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("kind", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("account_id", BigInteger, ForeignKey("accounts.id")),  # null for the first admin's invitation
    Column("name", Text),
    Column("scopes", ARRAY(Text)),
    Column("created_at", Moment, nullable=False, server_default=func.now()),
    Column("expires_at", Moment),
    Column(
        "parent_id", BigInteger, ForeignKey("credentials.id", ondelete="CASCADE")
    ),  # the token that made it
)

sign_in_attempts = Table(
    "sign_in_attempts",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("name_digest", Text, nullable=False),  # people type passwords into the name field
    Column("address", Text, nullable=False),
    Column("at", Moment, nullable=False, server_default=func.now()),
)

# A trigger refuses to change or remove a row, so none may hold a post's text or a participant.
audit_log = Table(
    "audit_log",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("at", Moment, nullable=False, server_default=func.clock_timestamp()),
    Column("account", Text),  # null for the command line
    Column("token_id", BigInteger),
    Column("action", Text, nullable=False),
    Column("incident_id", Text),
    Column("detail", JSONB, nullable=False),
    Index("audit_by_action", "action", "id"),
    Index("audit_by_account", "account", "id"),
    Index("audit_by_incident", "incident_id", postgresql_where=text("incident_id IS NOT NULL")),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("channel", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("value", LargeBinary, nullable=False),
    Column("due_at", Moment, nullable=False, server_default=func.now()),
    Column("caused_at", Moment),  # for an opening alert, when Kafka got the post behind it
    Index("outbox_one_flag_each", "key", unique=True, postgresql_where=text("channel = 'flagged'")),
)

dead_letters = Table(
    "dead_letters",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("topic", Text, nullable=False),
    Column("partition", Integer, nullable=False),
    Column("offset", BigInteger, nullable=False),
    Column("sent_at", Moment, nullable=False),
    Column("key", LargeBinary),
    Column("value", LargeBinary),
    Column("reason", Text, nullable=False),
    Column("stored_at", Moment, nullable=False, server_default=func.now()),
    Column("history", Boolean, nullable=False, server_default="false"),  # or else it came live
    # With the time, because offsets start again when a topic is made anew.
    UniqueConstraint("topic", "partition", "offset", "sent_at", name="dead_letters_once"),
)

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("name", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("secret", Text),  # signs a webhook; null for a chat
    Column("types", ARRAY(Text), nullable=False),
    Column("severities", ARRAY(Text), nullable=False),
    Column("platforms", ARRAY(Text), nullable=False),  # empty for all
    Column("include_text", Boolean, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("old_secret", Text),  # also signs, until `old_secret_until`
    Column("old_secret_until", Moment),
    Column("resting_until", Moment),  # as its receiver asked, with Retry-After
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("subscription_id", BigInteger, ForeignKey("subscriptions.id", ondelete="CASCADE"), nullable=False),
    Column("incident_id", Text, nullable=False, index=True),
    Column("event_id", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("value", LargeBinary, nullable=False),
    Column("state", Text, nullable=False, server_default="pending"),
    Column("created_at", Moment, nullable=False, server_default=func.now(), index=True),
    Column("due_at", Moment, nullable=False, server_default=func.now()),
    Column("failures", Integer, nullable=False, server_default="0"),  # since it was queued or replayed
    Column("failing_since", Moment),
    Column("attempts", JSONB, nullable=False, server_default="[]"),
    Index("deliveries_by_subscription", "subscription_id", "id"),
    Index("deliveries_due", "subscription_id", "due_at", postgresql_where=text("state = 'pending'")),
)

# The buckets of histograms. Kept here, they outlast workers, and workers need no port.
measurements = Table(
    "measurements",
    metadata,
    Column("name", Text, primary_key=True),
    Column("bound", Double, primary_key=True),
    Column("observations", BigInteger, nullable=False),
    Column("total", Double, nullable=False),
)

feeds = Table(
    "feeds",
    metadata,
    Column("name", Text, primary_key=True),
    Column("follower", Text, nullable=False),  # the one process that may move the cursor
    Column("state", Text, nullable=False),
    Column("cursor", JSONB, nullable=False, server_default="{}"),
    Column("saved_at", Moment, nullable=False),
    Column("heard_at", Moment, nullable=False, server_default=func.now()),
    *(
        Column(name, BigInteger, nullable=False, server_default="0")
        for name in ("sent", "skipped", "rejected", "retries", "gaps")
    ),
    *(
        Column(name, Double, nullable=False, server_default="0")
        for name in ("gap_seconds", "offline_seconds", "behind_seconds")
    ),
)
