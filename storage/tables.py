"""The tables. Changing one needs a migration in storage/migrations/versions."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

metadata = MetaData()
Moment = DateTime(timezone=True)

posts = Table(
    "posts",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("id", Text, primary_key=True),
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
    Column("words", ARRAY(Text, as_tuple=True), nullable=False),
    Column("model", Text),
    Column("arrival", BigInteger, Identity(), nullable=False),
    Column("context_since", Moment, server_default=func.now()),  # null once expiry has dealt with it
    Index("posts_by_thread", "platform", "thread_id"),
    Index("posts_by_parent", "platform", "parent_id"),
    Index(
        "posts_by_target",
        "platform",
        "target_id",
        "created_at",
        postgresql_where=text("target_id IS NOT NULL"),
    ),
    Index("posts_to_expire", "context_since", postgresql_where=text("context_since IS NOT NULL")),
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
)

# Written by the detect agent alone, and `incidents` by the roles agent alone, so neither waits for the other.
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
    Index("episodes_by_thread", "threads", postgresql_using="gin"),
    Index("episodes_by_target", "targets", postgresql_using="gin"),
)

incidents = Table(
    "incidents",
    metadata,
    Column("id", Text, ForeignKey("episodes.id"), primary_key=True),
    Column("revision", BigInteger, nullable=False),  # the episode's, when its roles were last decided
    Column("thread_ids", ARRAY(Text), nullable=False),
    Column("severity", Text),  # null for an episode that was merged before it had a report
    Column("size", Integer, nullable=False),
    Column("announced", Text),  # a digest of what the latest alert said
    Column("opened_at", Moment, nullable=False, server_default=func.now()),
)

participants = Table(
    "participants",
    metadata,
    Column("incident_id", Text, ForeignKey("incidents.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("author_id", Text),
    Column("author_name", Text),
    Column("role", Text, nullable=False),
    Column("confidence", Double, nullable=False),
)

evidence = Table(
    "evidence",
    metadata,
    Column("incident_id", Text, ForeignKey("incidents.id"), primary_key=True),
    Column("post_id", Text, primary_key=True),
    Column("platform", Text, nullable=False),
    Column("role", Text, nullable=False),
    ForeignKeyConstraint(["platform", "post_id"], ["posts.platform", "posts.id"]),
    Index("evidence_by_post", "platform", "post_id"),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("channel", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("value", LargeBinary, nullable=False),
    Column("due_at", Moment, nullable=False, server_default=func.now()),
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
    # With the time, because offsets start again when a topic is made anew.
    UniqueConstraint("topic", "partition", "offset", "sent_at", name="dead_letters_once"),
)
