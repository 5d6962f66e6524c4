"""Showing a model its examples disguised, quoted and padded, so that none of these changes its answer."""

from collections.abc import Sequence
from random import Random

from detectors import examples as bundled
from detectors.research.training.labels import NOT_HOSTILE, Labels, together, without_stance
from detectors.research.training.recipe import Recipe, Source
from detectors.text.disguise import cue_words, disguise
from upstander.core.signals import Signal

Labelled = tuple[str, Labels]
# Preparation undoes the other tricks, so training on them would teach nothing. The hardest come most often.
_TRICKS = {
    "zh": ["initials"] * 5
    + ["near-homophones"] * 3
    + ["homophones", "mixed"] * 2
    + ["pinyin", "split", "emoji", "punctuation", "stretching"],
    "en": ["typos"] * 3 + ["digits", "spacing"],
}
_MOODS = ["😂", "😭", "🙂", "😡", "❤", "🔥", "👍", "🙄"]
_EMOTICONS = ["[doge]", "[微笑]", "[吃瓜]", "[允悲]", "[泪]", "[哈哈]", "[心]", "[二哈]", "[怒]", "[笑cry]"]
_JOINTS = {"zh": ["", " ", "。", "，"], "en": [" ", ". ", ", "]}
_SHORT = {"zh": 36, "en": 110}  # characters: about a sentence
_BARE, _UNMARKED = 0.2, 0.15  # of quotations: those with no frame, and reports with no quotation marks
_INSULTING_PADDING = 0.15


class Augmenter:
    def __init__(self, recipe: Recipe, known: Sequence[Labelled], random: Random) -> None:
        self._recipe, self._language, self._random = recipe, recipe.language, random
        disguising = any(source.disguised for source in recipe.sources)
        judged = [(text, labels[Signal.ABUSE] > 0.5) for text, labels in known if Signal.ABUSE in labels]
        self._cues = cue_words(judged if disguising else (), recipe.language)
        short = [(text, labels) for text, labels in known if len(text) <= _SHORT[recipe.language]]
        self._harmless = [text for text, labels in short if labels and not any(labels.values())] or [""]
        self._insults = [pair for pair in short if pair[1].get(Signal.ABUSE)]
        self._frames = bundled.quotation_frames(recipe.language)

    def __call__(self, text: str, labels: Labels, source: Source) -> Labelled:
        random, language = self._random, self._language
        # Most posts are harmless, and fewer of them are enough to show that the trick is no proof itself.
        grave = max(labels.get(Signal.ABUSE, 0), labels.get(Signal.DISTRESS, 0)) > 0.5
        if random.random() * (1 if grave else 2) < source.disguised:
            text = disguise(text, language, random.choice(_TRICKS[language]), self._cues, random)
        draw = random.random() * (1 if grave else 3)
        if (
            draw < source.quoted
            and len(text) <= _SHORT[language]
            and not labels.get(Signal.DISTRESS, 0) > 0.5
        ):
            text, labels = self._quoted(text, labels)
        elif source.quoted <= draw < source.quoted + source.padded:
            text, labels = self._padded(text, labels)
        if random.random() < self._recipe.decorated:
            text += random.choice(_MOODS + _EMOTICONS if language == "zh" else _MOODS)
        return text, labels

    def _quoted(self, text: str, labels: Labels) -> Labelled:
        text = text.replace('"', "")
        if self._random.random() < _BARE or not self._frames:
            return f'"{text}"', labels
        kind, frame = self._random.choice(self._frames)
        unmarked = kind == "report" and self._random.random() < _UNMARKED
        text = frame.replace("{}", text if unmarked else f'"{text}"')
        if kind == "keep":
            return text, without_stance(labels)
        # An objection may be snide, but it is no abuse.
        return text, {s: 0.0 for s in NOT_HOSTILE if kind == "report" or s != Signal.HOSTILE}

    def _padded(self, text: str, labels: Labels) -> Labelled:
        random = self._random
        if self._insults and random.random() < _INSULTING_PADDING:
            insult, its_labels = random.choice(self._insults)
            around, labels = [insult], together(labels, its_labels)
        else:
            around = random.choices(self._harmless, k=random.randint(1, 3))
        around.insert(random.randint(0, len(around)), text)
        return random.choice(_JOINTS[self._language]).join(around), labels
