"""A month of invented incidents, and of work on them, written straight into the tables.

Nearly every post is evidence, which is the worst case. For each incident, one flagged post is in none.
"""

import hashlib
import string
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from random import Random
from typing import Any

import asyncpg
import regex

from benchmarks.rig import say
from detectors import examples as bundled
from detectors.research import corpora
from storage.review.search import CHAPTER_PLACES, PASSAGE_POSTS
from upstander.core.assessment import CHAPTER_POSTS
from upstander.core.folding import fold, grams

LARGEST = 10_000
_TABLES = ("posts", "episodes", "incidents", "participants", "evidence", "passages", "decisions")
# What follows from those: each confirmation acts on three people and their posts, one penalty in fifty is
# appealed, each decision is audited and delivered, and one victim in 16 is watched.
_DERIVED = """
INSERT INTO volumes SELECT date_trunc('hour', created_at), platform, count(*), count(*),
    count(*) FILTER (WHERE flagged) FROM posts GROUP BY 1, 2;
INSERT INTO actions (decision_id, platform, type, post_id, author_id, policy, statement)
    SELECT d.id, e.platform, type, CASE type WHEN 'remove' THEN e.post_id END, e.author_id,
        'Bullying and harassment', 'invented'
    FROM decisions d, unnest(ARRAY['remove', 'warn']) type,
        LATERAL (SELECT * FROM evidence WHERE incident_id = d.incident_id AND flagged LIMIT 3) e
    WHERE outcome = 'confirmed' ORDER BY d.id;
INSERT INTO appeals (action_id, id, text, filed_at, outcome, reason, decided_at)
    SELECT a.id, a.id, 'invented', d.at, CASE WHEN heard THEN 'rejected' END,
        CASE WHEN heard THEN 'invented' END, CASE WHEN heard THEN d.at END
    FROM actions a JOIN decisions d ON d.id = a.decision_id, LATERAL (SELECT a.id % 250 > 0 AS heard) h
    WHERE a.id % 50 = 0;
INSERT INTO audit_log (at, account, action, incident_id, detail)
    SELECT at, 'benchmark', 'incident.' || outcome, incident_id, jsonb_build_object('decision_id', id)
    FROM decisions ORDER BY at;
INSERT INTO subscriptions (name, url, types, severities, platforms, include_text, paused)
    VALUES ('invented', 'https://example.invalid', '{}', '{}', '{}', false, false);
INSERT INTO deliveries (subscription_id, incident_id, event_id, type, value, state, created_at)
    SELECT 1, incident_id, id, 'incident.decided', '', 'delivered', at FROM decisions ORDER BY at;
INSERT INTO watchlist (platform, author_id) SELECT platform, targets[1] FROM episodes WHERE id LIKE '%0';
"""
Rows = dict[str, list[dict[str, Any]]]


@dataclass
class History:
    words: dict[str, list[str]]  # as often as they occur
    last_day: str
    incidents: list[str] = field(default_factory=list)
    people: list[str] = field(default_factory=list)
    rare: list[str] = field(default_factory=list)


async def fill(url: str, posts: int, incidents: int) -> History:
    random, now = Random(0), datetime.now(UTC)
    lines = {language: list(bundled.written(language, "train")) for language in ("zh", "en")}
    words = {
        language: [word for row in lines[language] for word in regex.findall(pattern, row["text"])]
        for language, pattern in (("zh", r"\p{Han}{2}"), ("en", r"[a-z]{3,}"))
    }
    history = History(words, now.date().isoformat())
    connection = await asyncpg.connect(url.replace("+asyncpg", ""))
    # Indexes and keys are made once at the end, which is many times quicker than keeping them as rows go in.
    indexes = await connection.fetch(
        "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = ANY($1) AND indexname NOT LIKE '%pkey'",
        _TABLES,
    )
    await connection.execute("SET session_replication_role = replica; SET maintenance_work_mem = '1GB'")
    for name, _ in indexes:
        await connection.execute(f"DROP INDEX {name}")

    rows: Rows = defaultdict(list)
    left = posts
    for n in range(incidents):
        size = LARGEST if n == 0 else left // (incidents - n)
        opened = now - timedelta(days=30 * (incidents - n) / incidents)
        _add_incident(
            rows, history, n, size, posts - left + n, opened, lines["en" if n % 2 else "zh"], random
        )
        left -= size
        if len(rows["posts"]) >= 50_000 or n == incidents - 1:
            for table in _TABLES:
                if batch := rows.pop(table, None):
                    await connection.copy_records_to_table(
                        table, columns=list(batch[0]), records=[tuple(r.values()) for r in batch]
                    )
            say(f"{posts - left:,} posts written")
    for _, definition in indexes:
        await connection.execute(definition)
    await connection.execute("ANALYZE")
    await connection.execute(_DERIVED)
    await connection.execute("VACUUM ANALYZE")
    await connection.execute("CHECKPOINT")
    await connection.close()
    return history


def _add_incident(
    rows: Rows,
    history: History,
    n: int,
    size: int,
    arrival: int,
    opened: datetime,
    lines: list[corpora.Row],
    random: Random,
) -> None:
    name, victim, thread = hashlib.md5(b"%d" % n).hexdigest(), f"{n}-victim", f"{n}-0"
    platform, language = ("askfm", "en") if n % 2 else ("weibo", "zh")
    roles, texts, attacks = {victim: "victim"}, [], 0
    newcomers: dict[int, list[str]] = defaultdict(list)  # by the chapter in which they first post
    rare = "".join(
        random.choices(string.ascii_lowercase, k=7)
        if n % 2
        else map(chr, random.sample(range(0x4E00, 0x9FA5), 2))
    )
    for i, line in enumerate(random.choices(lines, k=size)):
        author, flagged = f"user{random.randrange(200_000)}" if i else victim, bool(line["label"])
        if not i or author not in roles:
            newcomers[i // CHAPTER_POSTS].append(author)
        roles.setdefault(
            author,
            random.choice(["harasser", "assistant"])
            if flagged
            else "defender"
            if i % 9 == 0
            else "bystander",
        )
        texts.append(line["text"] if i else rare)
        attacks += flagged
        shared = {"platform": platform, "author_id": author, "arrival": arrival + i, "language": language}
        shared |= {
            "created_at": opened + timedelta(seconds=i),
            "flagged": flagged,
            "score": 0.9 if flagged else 0.1,
        }
        post = {
            "id": f"{n}-{i}",
            "thread_id": thread,
            "parent_id": f"{n}-{random.randrange(i)}" if i else None,
        }
        post |= {"author_name": author.title(), "text": texts[-1], "deleted": False, "threat": False}
        rows["posts"].append(
            shared | post | {"words": [texts[-1].split()[0][:4]] * flagged, "hostility": 2 * flagged}
        )
        rows["evidence"].append(
            shared
            | {
                "incident_id": name,
                "post_id": f"{n}-{i}",
                "aimed_at": victim if flagged else None,
                "aim": "participant" if flagged else None,
                "chapter": i // CHAPTER_POSTS,
            }
        )
    alone = {"id": f"{n}-alone", "thread_id": f"{n}-alone", "parent_id": None, "arrival": arrival + size}
    rows["posts"].append(rows["posts"][-1] | alone | {"flagged": True, "score": 0.9, "hostility": 2})

    status = random.choices(["open", "escalated", "confirmed", "dismissed"], [40, 2, 29, 29])[0]
    extent = {
        "first_attack": opened,
        "last_attack": opened + timedelta(seconds=size),
        "threads": [thread],
        "targets": [victim],
    }
    rows["episodes"].append(
        {"id": name, "platform": platform, "reasons": [], "revision": 1, "notable_revision": 1} | extent
    )
    severity = random.choices(["low", "medium", "high", "critical"], [50, 30, 15, 5])[0]
    rows["incidents"].append(
        {
            "id": name,
            "revision": 1,
            "thread_ids": [thread],
            "severity": severity,
            "kinds": ["bullying", "welfare"] if n % 50 == 49 else ["bullying"],
            "harms": ["threat"] * (severity == "critical"),
            "margin": random.uniform(1, 8),
            "decided_version": 0 if status in ("confirmed", "dismissed") else None,
            "reasons": ["pile_on"],
            "size": size,
            "status": status,
        }
        | {
            "opened_at": opened,
            "first_attack": extent["first_attack"],
            "last_attack": extent["last_attack"],
            "waiting_since": opened,
            "languages": [language],
            "attacks": attacks,
            "attackers": attacks,
        }
    )
    rows["participants"] += [
        {
            "incident_id": name,
            "position": chapter * CHAPTER_PLACES + i,
            "author_id": author,
            "author_name": author.title(),
            "role": roles[author],
            "at_risk": author == victim and n % 50 == 49,
            "confidence": 0.8,
        }
        for chapter, authors in newcomers.items()
        for i, author in enumerate(authors)
    ]
    for start in range(0, size, PASSAGE_POSTS):
        chapter, place = divmod(start, CHAPTER_POSTS)
        position = chapter * CHAPTER_PLACES + place // PASSAGE_POSTS
        rows["passages"].append(_passage(name, position, texts[start : start + PASSAGE_POSTS]))
    rows["passages"] += [_passage(name, -1 - chapter, authors) for chapter, authors in newcomers.items()]
    if status != "open":
        at = min(opened + timedelta(minutes=random.randrange(600)), datetime.now(UTC))
        rows["decisions"].append(
            {"incident_id": name, "account_id": 1, "at": at, "outcome": status, "reason": "invented"}
            | {"previous": "open", "waiting_since": opened, "version": 0}
        )
    history.incidents.append(name)
    history.people.append(author)
    history.rare.append(rare)


def _passage(incident_id: str, position: int, lines: list[str]) -> dict[str, Any]:
    texts, found = zip(*map(_folded, lines), strict=True)
    place = {"incident_id": incident_id, "position": position, "digest": ""}
    return place | {"text": "\n".join(texts), "grams": sorted(set().union(*found))}


@cache
def _folded(text: str) -> tuple[str, list[int]]:
    return (folded := fold(text)), grams(folded)
