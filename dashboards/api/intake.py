"""What a platform sends: posts, its users' reports, and texts to score."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter
from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from dashboards.api.fields import Body
from dashboards.context import Feeder, Scoring, Services, ServicesDep
from storage.pipeline import user_reports
from storage.privacy.arrivals import without_erased
from upstander.core.access import Actor
from upstander.core.errors import InvalidError, explain
from upstander.core.policy import Harm
from upstander.core.post import MAX_TEXT_CHARACTERS, Id, Post, Verdict, storable

router = APIRouter(tags=["Sending"])
MOST_POSTS, MOST_TEXTS, MOST_CHARACTERS = 1000, 100, 40_000
CHARACTERS_A_SCORE = 500  # a longer text counts as several against the rate
Items = Annotated[
    list[Any], Field(max_length=MOST_POSTS, description="Posts. Each is accepted or rejected alone.")
]


class Batch(Body):
    posts: Items


class Receipt(BaseModel):
    id: str | None
    accepted: bool
    error: str | None = None


class Receipts(BaseModel):
    accepted: int
    rejected: int
    results: list[Receipt] = Field(description="In the order of the posts.")


class NewReport(Body):
    id: Id = Field(description="The platform's own. Sending it again changes nothing.")
    platform: Id | None = Field(None, description="By default the post's, or `default`.")
    post_id: Id | None = None
    post: Post | None = Field(
        None, description="The post itself, which is safer: it may be unsent or expired."
    )
    reporter_id: Id | None = None
    reason: Annotated[str, Field(max_length=1000), AfterValidator(storable)] | None = None

    @model_validator(mode="after")
    def _one_post(self) -> Self:
        if (self.post is None) == (self.post_id is None):
            raise ValueError("give either post_id or post")
        if (
            self.post
            and self.platform
            and "platform" in self.post.model_fields_set
            and self.platform != self.post.platform
        ):
            raise ValueError("platform is not the post's")
        return self


class ReportReceipt(BaseModel):
    post: Literal["stored", "sent", "awaited"] = Field(
        description="`awaited`: nothing happens until the post is sent."
    )


class Texts(Body):
    texts: list[Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]] = Field(max_length=MOST_TEXTS)
    language: Id | None = None
    platform: Id = Field("default", description="Whose own terms apply.")


class Score(BaseModel, from_attributes=True):
    """The public part of a verdict."""

    language: str
    score: float | None = Field(description="The chance that it is clear abuse.")
    flagged: bool | None
    threat: bool
    words: list[str]
    model: str | None
    hostility: int | None = Field(description="0 to 3.")
    harms: list[Harm]
    distress: bool


class Scores(BaseModel):
    results: list[Score]


@router.post("/posts")
async def send_posts(actor: Feeder, services: ServicesDep, body: Batch | Items) -> Receipts:
    """Answers once Kafka has every accepted post. After any failure, send the whole batch again."""
    items = body.posts if isinstance(body, Batch) else body
    services.rates.spend(actor, "posts", len(items), services.settings.posts_per_minute)
    posts, results = [], []
    for item in items:
        try:
            posts.append(Post.model_validate(item))
            results.append(Receipt(id=posts[-1].id, accepted=True))
        except ValidationError as error:
            results.append(Receipt(id=None, accepted=False, error=explain(error)))
    await services.sender.send(posts)
    return Receipts(accepted=len(posts), rejected=len(items) - len(posts), results=results)


@router.post("/reports", status_code=202)
async def pass_on_report(actor: Feeder, services: ServicesDep, body: NewReport) -> ReportReceipt:
    """A user's report opens an incident on its post's thread, or raises the one that is there."""
    services.rates.spend(actor, "reports", 1, services.settings.reports_per_minute)
    platform = body.platform or (body.post.platform if body.post else "default")
    post = body.post and body.post.model_copy(update={"platform": platform})
    async with services.database.transaction() as tx:
        reason = body.reason and await without_erased(tx, platform, body.reason)
        stored = await user_reports.add(
            tx, platform, body.id, post.id if post else str(body.post_id), body.reporter_id, reason
        )
    await services.sender.send(
        [post] if post else []
    )  # second, or a post that has expired would be passed over
    return ReportReceipt(post="stored" if stored else "sent" if post else "awaited")


@router.post("/score")
async def score_texts(actor: Scoring, services: ServicesDep, body: Texts) -> Scores:
    """Stores nothing. `score`, `flagged` and `hostility` are null if an unread part could be abuse."""
    if sum(map(len, body.texts)) > MOST_CHARACTERS:
        raise InvalidError("The texts may have at most %(most)s characters in all.", most=MOST_CHARACTERS)
    verdicts = await judge(actor, services, body.texts, body.language, explain=True, platform=body.platform)
    return Scores(results=[Score.model_validate(verdict) for verdict in verdicts])


async def judge(
    actor: Actor,
    services: Services,
    texts: Sequence[str],
    language: str | None,
    *,
    explain: bool,
    platform: str = "default",
) -> list[Verdict]:
    cost = sum(1 + len(text) // CHARACTERS_A_SCORE for text in texts)
    services.rates.spend(actor, "scores", cost, services.settings.scores_per_minute)
    async with services.database.transaction() as tx:
        custom = await services.scorer.customisation(tx, platform)
    return await services.scorer.judge(Post.of_texts(texts, language), custom, explain=explain)
