"""The details of an audit entry, as people read them."""

from collections.abc import Mapping
from typing import Any

from dashboards.language import later, translate
from dashboards.wording import LABELS
from upstander.core.access import Language

NAMES = {
    "abusive": later("Abusive"),
    "action_id": later("Action"),
    "actions": later("Actions"),
    "address": later("IP address"),
    "alerting_kinds": later("Kinds that send alerts"),
    "alias": later("Alias"),
    "applies_to": later("Applies to"),
    "blur": later("Blur abusive text"),
    "correction_id": later("Correction"),
    "dead_letters": later("Dead letters"),
    "decision_id": later("Decision"),
    "deliveries": later("Alerts"),
    "destination": later("Address"),
    "disabled": later("Disabled"),
    "doubtful": later("Doubtful texts"),
    "enabled": later("In use"),
    "file": later("File"),
    "harmless_terms": later("Harmless terms"),
    "harms": later("Harms"),
    "id": later("Code"),
    "incidents": later("Incidents"),
    "include_text": later("With posts’ text"),
    "kind": later("Kind"),
    "language": later("Language"),
    "mentions": later("Mentions"),
    "method": later("Method"),
    "name": later("Name"),
    "note_id": later("Note"),
    "notes": later("Notes and reasons"),
    "notice": later("What the person is told"),
    "opening_kinds": later("Kinds that open incidents"),
    "participant": later("Participant"),
    "paused": later("Paused"),
    "person": later("Person"),
    "platform": later("Platform"),
    "platforms": later("Platforms"),
    "posts": later("Posts"),
    "q": later("Search"),
    "quiet": later("Quarrels and outrage"),
    "role": later("Role"),
    "rule": later("What it forbids"),
    "scopes": later("Scopes"),
    "sensitivity": later("Sensitivity"),
    "severity": later("Severity"),
    "since": later("From"),
    "sort": later("Order"),
    "state": later("Status"),
    "status": later("Status"),
    "suggested_from": later("Pre-selected from"),
    "supportive": later("Supportive"),
    "terms": later("Terms"),
    "threads": later("Threads"),
    "time_zone": later("Time zone"),
    "token": later("Token"),
    "until": later("To"),
    "version": later("Version"),
    "welfare": later("Welfare"),
}
# Details whose values are our own terms, with the prefix of their labels. Any other is shown as it was typed.
_TERMS = {"scopes": "scope_", "state": "model_"} | dict.fromkeys(
    (
        *("alerting_kinds", "applies_to", "harms", "kind", "language", "method", "opening_kinds"),
        *("role", "sensitivity", "severity", "sort", "status", "suggested_from"),
    ),
    "",
)
_LABELS = LABELS | {
    "role": later("Role"),
    "flag": later("Flag"),
    "severity": later("Severity"),
    "openid": "OpenID",
}
_WITHHELD = later("(not recorded)")


def details(language: Language, detail: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each detail's name and value. An export's filters are listed like the rest."""
    flat = {name: value for name, value in detail.items() if name != "filters"} | detail.get("filters", {})
    return [
        (translate(language, NAMES[name]) if name in NAMES else name, _value(language, name, value))
        for name, value in flat.items()
    ]


def _value(language: Language, name: str, value: Any) -> str:
    if isinstance(value, bool):
        return translate(language, "Yes") if value else translate(language, "No")
    if value in (None, []):
        return "–"
    if isinstance(value, list):
        return ", ".join(_value(language, name, each) for each in value)
    if name in _TERMS and (words := _LABELS.get(f"{_TERMS[name]}{value}")):
        return translate(language, words)
    return translate(language, _WITHHELD) if value == _WITHHELD else str(value)
