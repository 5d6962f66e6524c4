"""Saying in plain words how a candidate did."""

from upstander.core.example import Trial
from upstander.core.explanation import Translate


def describe_trial(trial: Trial, _: Translate = str) -> str:
    if not trial.examples:
        return _("It learnt nothing, because there is no example in Chinese or English to learn from.")
    if trial.verdict == "nothing":
        return _("It learnt nothing new from the %(examples)s examples.") % dict(trial)
    verdicts = {
        "better": _("It is better."),
        "worse": _("It is worse."),
        "too_close": _("It is too close to call."),
    }
    details = _(
        "The installed models get %(wrong_before)s of %(examples)s examples wrong. With each example held "
        "back in turn, the candidate fixed %(fixed)s and broke %(broken)s. On abuse at large, its F1 "
        "changed by %(general_change)s."
    )
    return f"{verdicts[trial.verdict]} {details % dict(trial)}"
