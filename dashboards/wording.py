"""Our terms as people read them."""

from dashboards.language import later, translate, translations
from storage.review.queue import Summary
from upstander.core.access import Language

LABELS = {
    "open": later("Open"),
    "escalated": later("Escalated"),
    "confirmed": later("Confirmed"),
    "dismissed": later("Dismissed"),
    "merged": later("Merged"),
    "critical": later("Critical"),
    "high": later("High"),
    "medium": later("Medium"),
    "low": later("Low"),
    "threat": later("Threat"),
    "pile_on": later("Pile-on"),
    "repeated": later("Repeated"),
    "sustained": later("Sustained"),
    "reported": later("Reported"),
    "bullying": later("Bullying"),
    "quarrel": later("Quarrel"),
    "hate": later("Hate"),
    "outrage": later("Outrage"),
    "welfare": later("Welfare"),
    "death": later("Death wish"),
    "sexual": later("Sexual"),
    "exposure": later("Exposure"),
    "exclusion": later("Exclusion"),
    "rumour": later("Rumour"),
    "identity": later("Identity"),
    "hostility_1": later("Jab"),
    "hostility_2": later("Abuse"),
    "hostility_3": later("Severe abuse"),
    "distress": later("Distress"),
    "aim_participant": later("a participant"),
    "aim_you": later("somebody unidentified"),
    "aim_private": later("somebody outside the thread"),
    "aim_figure": later("a public figure"),
    "aim_group": later("a group"),
    "unclear": later("Unclear"),
    "provoked": later("Provoked"),
    "at_risk": later("At risk"),
    "victim": later("Victim"),
    "harasser": later("Harasser"),
    "assistant": later("Assistant"),
    "defender": later("Defender"),
    "bystander": later("Bystander"),
    "viewer": later("Viewer"),
    "moderator": later("Moderator"),
    "admin": later("Admin"),
    "pending": later("Pending"),
    "delivered": later("Delivered"),
    "failed": later("Failed"),
    "zh": later("Chinese"),
    "en": later("English"),
    "priority": later("Most urgent"),
    "newest": later("Newest"),
}


def label(language: Language, term: str) -> str:
    return translate(language, LABELS[term]) if term in LABELS else term


def explanation(language: Language, incident: Summary) -> str:
    return incident.explain(translations(language).gettext)
