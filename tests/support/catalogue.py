"""The messages that the console's code and templates can show."""

from pathlib import Path

from babel.messages.extract import extract_from_dir, extract_from_file

from upstander.core import errors

ROOT = Path(__file__).parents[2]
_REFUSALS = [
    n for n, kind in vars(errors).items() if isinstance(kind, type) and issubclass(kind, errors.RefusalError)
]
_KEYWORDS = {"_": None, "later": None, "ngettext": (1, 2), "translate": (2,)}


def messages():
    methods = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
    worded = [ROOT / "upstander" / "core" / name for name in ("explanation.py", "trial_wording.py")]
    explained = [found for path in worded for found in extract_from_file("python", path)]
    return {message for _, message, *_ in explained} | {
        message
        for package in ("dashboards", "storage", "streams", "detectors/text")
        for _, _, message, *_ in extract_from_dir(
            ROOT / package, methods, {"**.html": {"silent": "false"}}, _KEYWORDS | dict.fromkeys(_REFUSALS)
        )
    }
