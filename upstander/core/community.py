"""How one platform wants its posts judged. docs/customising.md describes each setting."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, field_validator

from upstander.core.policy import VIOLENT, Harm, Kind
from upstander.core.post import storable

Sensitivity = Literal["low", "normal", "high", "highest"]
# The odds of an incident at which one opens, as a multiple of those that the cascade was trained to.
MARGINS: dict[Sensitivity, float] = {"low": 4.0, "normal": 1.0, "high": 0.35, "highest": 0.12}
MOST_TERMS = 2000
Phrase = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60), AfterValidator(storable)
]


class Term(BaseModel, frozen=True, extra="forbid"):
    text: Phrase
    harm: Harm | None = Field(None, description="Null for a plain insult.")


class Community(BaseModel, frozen=True, extra="forbid"):
    sensitivity: Sensitivity = "normal"
    opening_kinds: tuple[Kind, ...] = Field(tuple(Kind), description="The kinds that open an incident.")
    alerting_kinds: tuple[Kind, ...] | None = Field(
        None, description="The kinds that send alerts. Null leaves that to the `quiet_alerts` setting."
    )
    terms: tuple[Term, ...] = Field((), max_length=MOST_TERMS, description="They always count as abuse.")
    harmless_terms: tuple[Phrase, ...] = Field((), max_length=MOST_TERMS, description="They never do.")

    @field_validator("terms")
    @classmethod
    def _distinct_terms(cls, terms: tuple[Term, ...]) -> tuple[Term, ...]:
        """Of a term that is given twice, the graver stays, or else the first."""
        kept: dict[str, Term] = {}
        for term in terms:
            key = _folded(term.text)
            kept[key] = max(kept.get(key, term), term, key=lambda one: (one.harm in VIOLENT, bool(one.harm)))
        return tuple(kept.values())

    @field_validator("harmless_terms")
    @classmethod
    def _distinct_phrases(cls, phrases: tuple[str, ...]) -> tuple[str, ...]:
        kept: dict[str, str] = {}
        for phrase in phrases:
            kept.setdefault(_folded(phrase), phrase)
        return tuple(kept.values())

    def alerts(self, kinds: Collection[Kind], *, quiet: bool, quiet_alerts: bool) -> bool:
        if self.alerting_kinds is None:
            return quiet_alerts or not quiet
        return not kinds or any(kind in self.alerting_kinds for kind in kinds)


def _folded(phrase: str) -> str:
    return " ".join(phrase.casefold().split())
