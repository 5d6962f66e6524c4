"""Our terms as people read them, and the sentence that says why an incident opened."""

from babel.lists import format_list

from dashboards.language import later, translate, translate_count
from storage.review.queue import Summary
from upstander.core.access import Language
from upstander.core.episode import Reason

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
_CAUSES = {
    Reason.THREAT: later("a post seems to threaten somebody or urge suicide"),
    Reason.PILE_ON: later("attacks piled up in one thread"),
    Reason.REPEATED: later("one person was attacked in several threads"),
    Reason.SUSTAINED: later("one author kept attacking"),
    Reason.REPORTED: later("a user reported a post"),
}


def label(language: Language, term: str) -> str:
    return translate(language, LABELS[term]) if term in LABELS else term


def explanation(language: Language, incident: Summary) -> str:
    causes = [translate(language, cause) for reason, cause in _CAUSES.items() if reason in incident.reasons]
    return translate_count(
        language,
        "Opened because %(causes)s.",
        "Opened because %(causes)s, with %(attacks)s of its %(num)s posts flagged.",
        incident.size,
        causes="，".join(causes) if language == "zh" else format_list(causes, locale=language),
        attacks=format(incident.attacks, ","),
    )
