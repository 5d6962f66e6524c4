"""Reading an episode's posts with the cascade, and making an incident of what it finds."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from detectors.incidents.corrections import with_flags
from detectors.incidents.findings import describe, without_roles
from detectors.models.catalogue import find, own
from detectors.roles import cascade
from detectors.roles.assignment import assign_roles, has_sent_threat, serial_attacks
from detectors.roles.conversation import Conversation
from detectors.roles.model import CascadeModel
from detectors.roles.quotations import harmless, without_repeats
from detectors.roles.text_roles import TextRoleModel, with_text_roles
from detectors.text.preparation import SCORED_LANGUAGES
from upstander.core.assessment import Chapter, ChapterSummary, Reading, Rules, as_one, chapters_of, overall
from upstander.core.community import MARGINS
from upstander.core.episode import Episode, Reason
from upstander.core.incident import Incident, Role, person
from upstander.core.post import ScoredPost
from upstander.core.settings import Settings

_USUAL = Rules()
_FEW_POSTS, _FEW_CHARACTERS = 40, 5000
_SURELY = 1000.0  # a margin at which an incident opens at any sensitivity


class IncidentBuilder:
    def __init__(self, settings: Settings) -> None:
        self.model = CascadeModel.load(find("roles", settings))
        folders = {language: own(f"{language}-roles", settings) for language in SCORED_LANGUAGES}
        self._text_models = {
            language: TextRoleModel.load(folder, settings) for language, folder in folders.items() if folder
        }

    def build(
        self, episode: Episode, context: Sequence[ScoredPost], *, always: bool = False, rules: Rules = _USUAL
    ) -> Incident | None:
        """The episode's incident, or None if it is of no kind, nobody has asked for it and it is not open.

        `context` holds, in order of arrival, the episode's threads and other recent ones sent to its targets.
        """
        chapters = list(chapters_of(context))
        readings = [self.read(episode, chapter, rules, always=always) for chapter in chapters]
        if not any(reading.summary.findings for reading in readings):
            return None
        readings = [
            reading if reading.summary.findings else self.read(episode, chapter, rules, always=True)
            for chapter, reading in zip(chapters, readings, strict=True)
        ]
        parts = defaultdict(list)
        for part in (part for reading in readings for part in reading.participants):
            parts[part.author_id, part.post_id].append(part)
        people = {who: as_one(some) for who, some in parts.items()}
        posts = [
            each.as_evidence(
                people[person(each.post.author_id, each.post.id)].role if len(readings) > 1 else each.role
            )
            for reading in readings
            for each in reading.posts
        ]
        return Incident(
            id=episode.id,
            platform=episode.platform,
            **overall(episode, [found for reading in readings if (found := reading.summary.findings)]),
            participants=sorted(people.values(), key=lambda each: list(Role).index(each.role)),
            posts=posts,
        )

    def read(self, episode: Episode, chapter: Chapter, rules: Rules, *, always: bool = False) -> Reading:
        """Unless `always`, a chapter that would open nothing is only screened."""
        context = sorted([*chapter.earlier, *chapter.posts], key=lambda post: post.created_at)
        current = [p for p in context if not (p.flagged or p.distress) or episode.covers(p.moment)]
        scored, repeated = without_repeats(current or context)
        talk = Conversation(with_flags(scored, rules.corrections.flags))
        chance, attacks = self.model.answer(cascade.screen(talk))
        flagged = any(post.flagged for post in talk.posts)  # a moderator needs something to look at
        distress = any(post.distress for post in talk.posts)
        sure = serial_attacks(attacks) or has_sent_threat(attacks)
        margin = _SURELY if sure else _odds(chance) / _odds(self.model.threshold("incident"))
        opens = flagged and margin >= MARGINS[rules.community.sensitivity]
        required = always or episode.opened or bool(episode.reasons)
        margin = _SURELY if distress or episode.reasons else round(margin * flagged, 3)
        screened = Reading(ChapterSummary(size=len(chapter.posts), margin=margin))
        if not (opens or distress or required):
            return screened

        # An incident that nothing else explains is of some kind for as long as any of its attacks stands.
        explained = distress or not episode.reasons.isdisjoint({Reason.REPORTED, Reason.MODERATOR})
        stays = (episode.opened and not explained) or Reason.WATCHLIST in episode.reasons
        opens |= stays and chapter.alone and flagged
        found = with_text_roles(self.model.answer(cascade.examine(attacks)), self._text_models)
        watched = episode.targets if Reason.WATCHLIST in episode.reasons else ()
        assignment = assign_roles(found, self.model.threshold, opens=opens, watched=watched)
        reading = describe(episode, chapter, talk, scored, assignment, repeated, rules.corrections)
        kinds = reading.summary.findings.kinds if reading.summary.findings else []
        if not (required or any(kind in rules.community.opening_kinds for kind in kinds)):
            return Reading(screened.summary.model_copy(update={"margin": 0.0}))
        return replace(reading, summary=reading.summary.model_copy(update={"margin": margin}))

    def is_quick(self, chapter: Chapter) -> bool:
        """Whether reading it takes only a few milliseconds."""
        posts = [*chapter.earlier, *chapter.posts]
        short = len(posts) <= _FEW_POSTS and sum(len(post.text) for post in posts) <= _FEW_CHARACTERS
        return short and not self._text_models

    def would_open(
        self, episode: Episode, new: Sequence[ScoredPost], earlier: Collection[ScoredPost], rules: Rules
    ) -> Reading:
        """What some posts would be if the hostile ones that they answer had not been written."""
        context = [harmless(post).replace(distress=False) for post in earlier]
        alone = replace(episode, opened=False, reasons=set())
        return self.read(
            alone, Chapter(0, new, context), replace(rules, corrections=replace(rules.corrections, roles={}))
        )


def unjudged(episode: Episode, chapter: Chapter, rules: Rules, *, always: bool = True) -> Reading:
    """For an episode that the cascade fails on. A moderator gets its posts, and nobody gets a role."""
    return without_roles(episode, chapter)


def _odds(chance: float) -> float:
    return chance / max(1 - chance, 1 / _SURELY)
