"""OpenAI's `POST /v1/moderations`, in its request, response and error shapes."""

import uuid
from typing import Annotated

from fastapi import APIRouter
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Discriminator, Field, Tag

from dashboards.api.intake import MOST_CHARACTERS, MOST_TEXTS, judge
from dashboards.context import Scoring, ServicesDep
from dashboards.envelopes import OPENAI_PATH, openai_error
from upstander.core.policy import VIOLENT, Harm
from upstander.core.post import MAX_TEXT_CHARACTERS, Verdict
from upstander.core.signals import CERTAIN, Signal

router = APIRouter(tags=["OpenAI"])
CATEGORIES = (
    "harassment",
    "harassment/threatening",
    "hate",
    "hate/threatening",
    "illicit",
    "illicit/violent",
    "self-harm",
    "self-harm/instructions",
    "self-harm/intent",
    "sexual",
    "sexual/minors",
    "violence",
    "violence/graphic",
)
# The models know threats but not gore, sexual abuse but not pornography, and distress but not the
# promotion of self-harm. So they can find these categories, and can never rule them out.
_PARTLY_JUDGED = ("self-harm", "sexual", "violence")
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]


class Part(BaseModel):
    type: Text
    text: Text | None = None


Item = Annotated[
    Annotated[Text, Tag("text")] | Annotated[Part, Tag("part")],
    Discriminator(lambda item: "part" if isinstance(item, dict) else "text"),
]


class ModerationRequest(BaseModel):
    input: Annotated[
        list[Item],
        Field(min_length=1, max_length=MOST_TEXTS, description="A text, some texts, or the parts of one."),
        BeforeValidator(
            lambda value: [value] if isinstance(value, str) else value,
            json_schema_input_type=str | list[str] | list[Part],
        ),
    ]
    model: str | None = Field(None, description="Ignored.")


class Moderation(BaseModel):
    """A category that was not judged is left out of `categories` and `category_scores`."""

    flagged: bool
    categories: dict[str, bool]
    category_scores: dict[str, float]
    category_applied_input_types: dict[str, list[str]] = Field(description="Empty for one not judged.")


class Moderations(BaseModel):
    id: str
    model: str
    results: list[Moderation]


@router.post(
    OPENAI_PATH, response_model=Moderations, responses={"4XX": {"description": "OpenAI's error envelope"}}
)
async def moderate(
    actor: Scoring, services: ServicesDep, body: ModerationRequest
) -> Moderations | JSONResponse:
    """Stores nothing. An image, or a text that no model reads, is refused: the shape cannot say "unknown"."""
    texts: list[str] = []
    for position, item in enumerate(body.input):
        if isinstance(item, str):
            texts.append(item)
        elif item.type == "text" and item.text is not None:
            texts.append(item.text)
        else:
            fault = "Upstander judges no images. A part must have the type `text`, and a `text`."
            return openai_error(400, fault, "unsupported_input", f"input[{position}]")
    if sum(map(len, texts)) > MOST_CHARACTERS:
        fault = f"The texts may have at most {MOST_CHARACTERS} characters in all."
        return openai_error(400, fault, "invalid", "input")
    parts = sum(isinstance(item, Part) for item in body.input)
    if 0 < parts < len(texts):
        return openai_error(400, "Send either texts or the parts of one text, not both.", "invalid", "input")

    verdicts = await judge(actor, services, ["\n".join(texts)] if parts else texts, None, explain=False)
    for position, verdict in enumerate(verdicts):
        if verdict.score is None and not verdict.distress:
            param = "input" if parts else f"input[{position}]"
            fault = f"Upstander reads only Chinese and English, and cannot read all of {param}."
            return openai_error(
                400, f"{fault} Its main language is {verdict.language}.", "unsupported_language", param
            )
    models = dict.fromkeys(name for verdict in verdicts for name in str(verdict.model).split("+"))
    return Moderations(
        id=f"modr-{uuid.uuid4().hex}", model="+".join(models), results=list(map(moderation, verdicts))
    )


def moderation(verdict: Verdict) -> Moderation:
    """The result for a verdict that has a score or shows distress. It is flagged for abuse or distress."""
    chance = [signal / CERTAIN for signal in verdict.signals]

    def abuse(found: bool, score: float) -> tuple[bool, float]:
        return found and bool(verdict.flagged), min(score, verdict.score or 0)

    violent, violence = (
        not VIOLENT.isdisjoint(verdict.harms),
        max(chance[Signal.THREAT], chance[Signal.DEATH]),
    )
    hateful, hate = Harm.IDENTITY in verdict.harms, chance[Signal.IDENTITY]
    distress = verdict.distress, chance[Signal.DISTRESS]
    findings = {
        "harassment": abuse(True, 1.0),
        "harassment/threatening": abuse(violent, violence),
        "hate": abuse(hateful, hate),
        "hate/threatening": abuse(hateful and violent, min(hate, violence)),
        "self-harm": distress,
        "self-harm/intent": distress,
        "sexual": abuse(Harm.SEXUAL in verdict.harms, chance[Signal.SEXUAL]),
        "violence": abuse(violent, violence),
    }
    # Where a part is unread, nothing can be ruled out.
    unsure = findings.keys() if verdict.score is None else _PARTLY_JUDGED
    categories = {name: found for name, (found, _) in findings.items() if found or name not in unsure}
    return Moderation(
        flagged=any(categories.values()),
        categories=categories,
        category_scores={name: findings[name][1] for name in categories},
        category_applied_input_types={name: ["text"] if name in categories else [] for name in CATEGORIES},
    )
