"""Turning an episode and its posts into an incident, with a role for each participant."""

from collections.abc import Sequence
from functools import partial

from detectors.incidents.severity import severity
from detectors.memory import Memory
from detectors.models.catalogue import find
from detectors.roles.attacks import Attack, find_attacks
from detectors.roles.casting import cast
from detectors.roles.listener import Listener
from detectors.roles.remarks import ANONYMOUS, Tone, person_of, read_remarks
from detectors.roles.replies import Casting
from detectors.text.preparation import SCORED_LANGUAGES
from upstander.episode import Episode
from upstander.incident import ATTACKERS, POST_FIELDS, Evidence, Incident, Participant, Role
from upstander.post import ScoredPost
from upstander.settings import Settings

# An incident is reported on again as it grows, and each post need be heard only once.
_REMEMBERED_TONES = 200_000


class Reporter:
    def __init__(self, settings: Settings) -> None:
        self._listeners = {
            language: Listener.load(find(f"{language}-roles", settings), settings)
            for language in SCORED_LANGUAGES
        }
        self._heard: Memory[tuple[str, str], Tone] = Memory(_REMEMBERED_TONES)

    def report(self, episode: Episode, context: Sequence[ScoredPost]) -> Incident:
        """`context` holds, oldest first, the episode's threads and other recent ones sent to its targets."""
        posts = [post for post in context if not post.flagged or episode.covers(post.created_at)]
        # Only English chats come with roles to learn from, so their model serves Chinese chats too.
        chat = self._listeners["en"].description.chat
        remarks = read_remarks(posts, partial(self._heard.recall, work_out=self._hear))
        attacks = find_attacks(remarks)
        return _incident(episode, posts, cast(remarks, attacks, episode.targets, chat), attacks)

    def _hear(self, texts: list[tuple[str, str]]) -> list[Tone]:
        tones: dict[tuple[str, str], Tone] = {}
        for language, listener in self._listeners.items():
            if pairs := [pair for pair in texts if pair[0] == language]:
                tones.update(zip(pairs, listener.hear([text for _, text in pairs]), strict=True))
        return [tones.get(pair, Tone()) for pair in texts]


def _incident(
    episode: Episode, posts: Sequence[ScoredPost], casting: Casting, attacks: Sequence[Attack]
) -> Incident:
    """The target's other threads belong to the incident only if somebody in them is a defender."""
    roles = {post.id: casting[person_of(post)][0] for post in posts}
    threads = episode.threads | {post.thread_id for post in posts if roles[post.id] == Role.DEFENDER}
    posts = [post for post in posts if post.thread_id in threads]

    people = {person_of(post): (post.author_id, post.author_name) for post in posts}
    for person, (role, _) in casting.items():
        if role == Role.VICTIM and not person.startswith(ANONYMOUS):
            people.setdefault(person, (person, None))  # a victim need not have posted
    participants = [
        Participant(
            author_id=author,
            author_name=name,
            role=casting[person][0],
            confidence=round(casting[person][1], 2),
            post_id=None if author else person.removeprefix(ANONYMOUS),
        )
        for person, (author, name) in people.items()
    ]
    order = list(Role)
    participants.sort(key=lambda participant: order.index(participant.role))
    # Anonymous posts may all be one person's, so together they count as one attacker.
    attackers = {participant.author_id for participant in participants if participant.role in ATTACKERS}
    aims = {a.remark.post.id: a.aim for a in attacks if a.aim and not a.aim.startswith(ANONYMOUS)}
    return Incident(
        id=episode.id,
        platform=episode.platform,
        thread_ids=sorted(threads),
        severity=severity(episode.reasons, len(attackers)),
        reasons=sorted(episode.reasons),
        first_attack=episode.first_attack,
        last_attack=episode.last_attack,
        participants=participants,
        posts=[
            Evidence(
                **{name: getattr(post, name) for name in POST_FIELDS},
                role=roles[post.id],
                aimed_at=aims.get(post.id),
            )
            for post in posts
        ],
    )
