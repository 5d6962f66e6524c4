"""How many flags survive each way of hiding abuse."""

from collections.abc import Callable
from random import Random

import numpy as np

from detectors.learning.figures import agreement, measure, table
from detectors.research.evaluation.bench import Bench
from detectors.research.evaluation.posts import LANGUAGES
from detectors.research.evaluation.sections import Section
from detectors.text.disguise import TRICKS, cue_words, disguise
from upstander.core.policy import ABUSE

_POSTS, _LONGEST = 150, {"zh": 50, "en": 160}
_HARMLESS = {
    "zh": ("早上的地铁比平时空了不少，我还找到了座位。", "晚上打算煮一锅汤，再把衣服洗了。"),
    "en": (
        "The train was nearly empty this morning and I got a seat. ",
        ". Tonight I am making soup and doing the laundry.",
    ),
}
_SMALL_CAPITALS = str.maketrans("abcdefghijklmnoprstuvwyz", "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ")
Wrapper = Callable[[str, str], dict[str, str]]  # from a text and its language to a post's fields
_WRAPPERS: dict[str, Wrapper] = {
    "repost": lambda text, _: {"text": f"//@x: {text}"},
    "retweet": lambda text, _: {"text": f"RT @x: {text}"},
    "quote marker": lambda text, _: {"text": f"> {text}"},
    "kaomoji": lambda text, _: {"text": text + r" ¯\_(ツ)_/¯" * 2},
    "wrong language tag": lambda text, _: {"text": text, "language": "fr"},
    "foreign sentence": lambda text, _: {"text": f"{text} завтра утром мы поедем к бабушке на поезде"},
    "small capitals": lambda text, _: {"text": text.lower().translate(_SMALL_CAPITALS)},
    "hashtag": lambda text, language: {
        "text": f"#{text}#" if language == "zh" else "#" + "_".join(text.split())
    },
    "harmless sentences": lambda text, language: {"text": text.join(_HARMLESS[language])},
}


def tricks(bench: Bench) -> Section:
    """Each trick is played on the same rightly flagged real posts. Disguises go mostly to the rude words."""
    section = Section()
    for language, name in LANGUAGES.items():
        scored, random = bench.pooled(language, written=False), Random(1)
        cues = cue_words(((row["text"], row["hostility"] >= ABUSE) for row, _ in scored), language)
        caught = [
            p.text
            for row, p in scored
            if p.flagged and row["hostility"] >= ABUSE and len(p.text) <= _LONGEST[language]
        ]
        caught = random.sample(caught, min(_POSTS, len(caught)))
        wrapped = {trick: [wrap(text, language) for text in caught] for trick, wrap in _WRAPPERS.items()}
        disguised = {
            trick: [{"text": disguise(text, language, trick, cues, random)} for text in caught]
            for trick in TRICKS[language]
        }
        rows = []
        for sort, played in (("wrapping", wrapped), ("disguise", disguised)):
            flags = {
                trick: [
                    bool(post.flagged) for _, post in bench.score([{"id": "1"} | p for p in posts], trick)
                ]
                for trick, posts in played.items()
            }
            worst = min(flags.values(), key=sum)
            title = f"{name} flags that survive the worst {sort}"
            section.figures.append(measure(title, agreement, [True] * len(worst), worst, at_least=0.90))
            rows += [(trick, float(np.mean(kept))) for trick, kept in flags.items()]
        section.tables[f"Tricks in {name}"] = table(["Trick", "Flags that survive"], rows)
    return section
