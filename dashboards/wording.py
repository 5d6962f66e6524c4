"""Our terms as people read them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dashboards.language import later, translate, translations
from storage.review.queue import Summary
from upstander.core import errors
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
    "model_learning": later("Learning"),
    "model_failed": later("Failed"),
    "model_empty": later("Nothing learnt"),
    "model_candidate": later("Candidate"),
    "model_shadow": later("In shadow"),
    "model_live": later("Live"),
    "model_replaced": later("Replaced"),
    "watchlist": later("Watchlist"),
    "chosen": later("Chosen by a moderator"),
    "normal": later("Normal"),
    "highest": later("Highest"),
    "standing": later("Standing"),
    "taken_back": later("Taken back"),
    "appeal_upheld": later("Appeal upheld"),
    "upheld": later("Upheld"),
    "rejected": later("Rejected"),
    "filed": later("Filed"),
    "post": later("A post"),
    "person": later("A person"),
    "received": later("Received"),
    "flagged": later("Flagged"),
    "unread": later("Not read"),
    "median": later("Median"),
    "90th_percentile": later("Nine in ten within"),
    "incident.opened": later("Incident opened"),
    "incident.updated": later("Incident updated"),
    "incident.merged": later("Incident merged"),
    "incident.escalated": later("Incident escalated"),
    "incident.decided": later("Incident decided"),
    "incident.undone": later("Decision undone"),
    "incident.reopened": later("Incident reopened"),
    "appeal.decided": later("Appeal heard"),
    "subscription.test": later("Test"),
    "scope_account": later("Own settings and tokens"),
    "scope_read": later("Read"),
    "scope_review": later("Decide and correct"),
    "scope_export": later("Export"),
    "scope_ingest": later("Send posts, reports and appeals"),
    "scope_score": later("Score texts"),
    "scope_metrics": later("Metrics"),
    "scope_admin": later("Administer"),
}
AUDITED = {
    "account.signed_in": later("Signed in"),
    "account.sign_in_failed": later("Sign-in failed"),
    "account.locked_out": later("Locked out"),
    "account.created": later("Account created"),
    "account.changed": later("Account changed"),
    "account.invited": later("Password link made"),
    "account.password_set": later("Password set"),
    "token.created": later("Token created"),
    "token.revoked": later("Token revoked"),
    "incident.opened": later("Incident opened"),
    "incident.confirmed": later("Incident confirmed"),
    "incident.dismissed": later("Incident dismissed"),
    "incident.escalated": later("Incident escalated"),
    "incident.undone": later("Decision undone"),
    "incident.actions_withdrawn": later("Actions taken back"),
    "incident.corrected": later("Incident corrected"),
    "incident.noted": later("Note added"),
    "incident.expired": later("Incident expired"),
    "appeal.filed": later("Appeal filed"),
    "appeal.upheld": later("Appeal upheld"),
    "appeal.rejected": later("Appeal rejected"),
    "person.viewed": later("Person viewed"),
    "person.erased": later("Person erased"),
    "watchlist.added": later("Put on the watchlist"),
    "watchlist.removed": later("Taken off the watchlist"),
    "community.changed": later("Platform settings changed"),
    "policy.changed": later("Policy changed"),
    "action_type.changed": later("Action changed"),
    "model.requested": later("Learning started"),
    "model.shadowed": later("Model put in shadow"),
    "model.promoted": later("Model made live"),
    "model.rolled_back": later("Model rolled back"),
    "export": later("Export"),
    "subscription.created": later("Subscription created"),
    "subscription.changed": later("Subscription changed"),
    "subscription.deleted": later("Subscription deleted"),
    "subscription.rotated": later("Subscription’s secret replaced"),
    "subscription.replayed": later("Alerts sent again"),
}
_FIELDS = {
    "name": later("Name"),
    "password": later("Password"),
    "url": later("Address"),
    "reason": later("Reason"),
    "text": later("Text"),
    "q": later("Search"),
    "scopes": later("Scopes"),
    "types": later("Events"),
    "severities": later("Severity"),
    "platform": later("Platform"),
    "platforms": later("Platform"),
    "author_id": later("Name or id"),
    "participant": later("Participant"),
    "since": later("From"),
    "until": later("To"),
    "days": later("Days it lasts"),
    "id": later("Code"),
    "terms": later("Terms"),
    "harmless_terms": later("Terms"),
    "actions": later("Actions"),
    "notice": later("What the person is told"),
    "rule": later("What it forbids"),
}
_FAULTS = {
    "missing": later("is missing"),
    "too_short": later("is missing or too short"),
    "too_long": later("is too long"),
}
# The playbook as it is first stored. Statements of reasons go out in Chinese until an admin rewords them.
_SEEDED = (
    later("Remove"),
    later("We have removed your post."),
    later("Warn"),
    later("We are warning you about what you have posted."),
    later("Mute"),
    later("We have stopped you from posting for a time."),
    later("Suspend"),
    later("We have suspended your account."),
    later("Offer support"),
    later("We are concerned for you. Support is available if you would like it."),
    later("Threats and violence"),
    later("Do not threaten anybody, wish them dead or urge them to harm themselves."),
    later("Privacy"),
    later("Do not expose anybody’s private details."),
    later("Sexual harassment"),
    later("Do not aim sexual abuse or unwanted sexual remarks at anybody."),
    later("Hate"),
    later("Do not attack people for who they are."),
    later("Bullying and harassment"),
    later("Do not insult, humiliate or shut out anybody, or spread rumours about them."),
)


def label(language: Language, term: str) -> str:
    words = LABELS.get(term) or AUDITED.get(term)
    return translate(language, words) if words else term


def describe_faults(language: Language, faults: Sequence[Mapping[str, Any]]) -> str:
    """Programs get the validator's own words. Those are only in English, so a Chinese account gets ours."""
    if language == "en":
        return errors.describe_faults(faults)
    said = []
    for fault in faults:
        field = next((_FIELDS[part] for part in fault["loc"] if part in _FIELDS), later("A field"))
        wrong = _FAULTS.get(fault["type"].removeprefix("string_"), later("is not as it should be"))
        said.append(translate(language, field) + translate(language, wrong))
    return "；".join(dict.fromkeys(said))


def delivery_result(language: Language, result: str) -> str:
    """A result is stored in English, and is mostly the receiver's status."""
    if language == "en":
        return result
    if result.startswith("HTTP") or "with error" in result:
        return " · ".join(re.findall(r"HTTP \d+|-?\d+", result))
    known = {"accepted": later("Delivered"), "no": later("No answer in time")}
    return translate(
        language, known.get(result.partition(" ")[0], later("The receiver could not be reached"))
    )


def explanation(language: Language, incident: Summary) -> str:
    return incident.explain(translations(language).gettext)
