"""English and Chinese. The English text is the key, and zh.po holds the Chinese."""

import gettext
from functools import cache
from io import BytesIO
from pathlib import Path

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from starlette.requests import Request

from upstander.core.access import Language

CATALOGUE = Path(__file__).with_name("zh.po")


@cache
def translations(language: Language) -> gettext.NullTranslations:
    if language == "en":
        return gettext.NullTranslations()
    compiled = BytesIO()
    with CATALOGUE.open("rb") as source:
        write_mo(compiled, read_po(source))
    return gettext.GNUTranslations(BytesIO(compiled.getvalue()))


def translate(language: Language, template: str, **values: object) -> str:
    return translations(language).gettext(template) % values


def in_post_language(language: str, text: str) -> str:
    """Wording that an admin has changed is not in the catalogue, and stays as they wrote it."""
    return translations("zh" if language == "zh" else "en").gettext(text)


def language_of(request: Request) -> Language:
    """The account's, or before signing in the one that was asked for."""
    if actor := getattr(request.state, "actor", None):
        language: Language = actor.account.language
        return language
    asked = request.query_params.get("lang") or request.headers.get("Accept-Language", "")
    return "zh" if asked.lower().startswith("zh") else "en"


def later(text: str) -> str:
    """Marks text for the catalogue, to be translated where it is shown."""
    return text
