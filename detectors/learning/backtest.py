"""What another model or threshold would have made of incidents that people have decided."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel

from detectors.detector import Detector
from detectors.incidents.builder import IncidentBuilder
from detectors.scan import scan
from upstander.core.episode import Reason
from upstander.core.policy import Kind
from upstander.core.post import VERDICT_FIELDS, Post, ScoredPost
from upstander.core.review import Status


class Comparison(BaseModel):
    """Both sides run the present cascade over the same stored posts: one with stored scores, one with new."""

    incident_id: str
    status: Status
    kinds_before: list[Kind]  # none means that it would not open
    kinds_after: list[Kind]
    reasons_before: list[Reason]
    reasons_after: list[Reason]
    newly_flagged: list[str]
    no_longer_flagged: list[str]
    corrected_posts: int
    agreeing_before: int  # with the moderators' corrections
    agreeing_after: int
    without_text: int  # erased or expired, so they keep their stored scores


def set_thresholds(detector: Detector, thresholds: Mapping[str, float]) -> None:
    for language, threshold in thresholds.items():
        stages = detector.stages(language)
        for model in filter(None, (stages.first, stages.second)):
            abuse = model.description.abuse.model_copy(update={"threshold": threshold})
            model.description = model.description.model_copy(update={"abuse": abuse})


def compare(
    detector: Detector,
    builder: IncidentBuilder,
    incident_id: str,
    status: Status,
    before: Sequence[ScoredPost],
    corrections: Mapping[str, bool],
) -> Comparison:
    readable = [post for post in before if post.text]
    verdicts = detector.judge(
        [Post.model_construct(id=p.id, text=p.text, language=p.language) for p in readable], explain=False
    )
    rescored = {
        post.id: replace(post, **{name: getattr(verdict, name) for name in VERDICT_FIELDS})
        for post, verdict in zip(readable, verdicts, strict=True)
    }
    after = [rescored.get(post.id, post) for post in before]
    was, now = ({post.id for post in posts if post.flagged} for posts in (before, after))
    (kinds_before, reasons_before), (kinds_after, reasons_after) = (
        _found(before, builder),
        _found(after, builder),
    )
    return Comparison(
        incident_id=incident_id,
        status=status,
        kinds_before=kinds_before,
        kinds_after=kinds_after,
        reasons_before=reasons_before,
        reasons_after=reasons_after,
        newly_flagged=sorted(now - was),
        no_longer_flagged=sorted(was - now),
        corrected_posts=len(corrections),
        agreeing_before=sum((post in was) == abusive for post, abusive in corrections.items()),
        agreeing_after=sum((post in now) == abusive for post, abusive in corrections.items()),
        without_text=len(before) - len(readable),
    )


def _found(posts: Sequence[ScoredPost], builder: IncidentBuilder) -> tuple[list[Kind], list[Reason]]:
    incidents = list(scan(posts, builder))
    kinds = {kind for incident in incidents for kind in incident.kinds}
    return sorted(kinds), sorted({reason for incident in incidents for reason in incident.reasons})
