"""Giving posts their verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from operator import length_hint

from tqdm import tqdm

from detectors.attribution import driving_words
from detectors.models.catalogue import find
from detectors.models.hardware import choose_device
from detectors.models.model import Model
from detectors.stages import Opinion, Stages
from detectors.text.preparation import SCORED_LANGUAGES, read
from upstander.errors import UpstanderError
from upstander.post import Post, ScoredPost, Verdict, with_verdict
from upstander.settings import Settings, load_settings

_BATCH = 512


class Detector:
    """Loads each language's models when it first meets that language."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or load_settings()
        self._device = choose_device(self._settings.device)
        self._stages: dict[str, Stages] = {}

    def stages(self, language: str) -> Stages:
        if language not in self._stages:
            second = None if self._settings.compact_only else self._load(language, "base")
            self._stages[language] = Stages(self._load(language, "compact"), second)
        return self._stages[language]

    def check(self) -> None:
        """Load and run every model, so that a missing or broken one shows before any post depends on it."""
        for language in SCORED_LANGUAGES:
            stages = self.stages(language)
            for model in filter(None, (stages.first, stages.second)):
                model.logits(["hello"])

    def score(self, posts: Iterable[Post], title: str, *, explain: bool = True) -> Iterator[ScoredPost]:
        """Posts with their verdicts, a batch at a time and with a progress bar."""
        now = datetime.now(UTC)
        remaining = iter(posts)
        with tqdm(desc=title, total=length_hint(posts) or None, unit="post", delay=3) as bar:
            while batch := list(islice(remaining, _BATCH)):
                for post, verdict in zip(batch, self.judge(batch, explain=explain), strict=True):
                    yield with_verdict(post, verdict, now)
                bar.update(len(batch))

    def score_texts(self, texts: Iterable[str], language: str | None = None) -> list[Verdict]:
        """A verdict for each text, in order."""
        if isinstance(texts, str):
            raise TypeError("score_texts takes a list of texts, not one string")
        return self.judge(Post.of_texts(texts, language))

    def judge(self, posts: Sequence[Post], *, explain: bool = True) -> list[Verdict]:
        """A post that mixes Chinese and English is read in both, and the graver view stands."""
        readings = [read(post.text, post.language) for post in posts]
        gravest: dict[int, tuple[str, Opinion]] = {}
        for language in SCORED_LANGUAGES:
            texts = {i: parts[language] for i, (_, parts) in enumerate(readings) if language in parts}
            distinct = list(dict.fromkeys(texts.values()))
            opinions = (
                dict(zip(distinct, self.stages(language).judge(distinct), strict=True)) if texts else {}
            )
            for i, text in texts.items():
                if i not in gravest or _gravity(opinions[text]) > _gravity(gravest[i][1]):
                    gravest[i] = (language, opinions[text])

        words: dict[int, tuple[str, ...]] = {}
        for language in SCORED_LANGUAGES if explain else ():
            if flagged := {i: o.window for i, (used, o) in gravest.items() if used == language and o.flagged}:
                found = driving_words(self.stages(language).first, list(flagged.values()))
                words.update(zip(flagged, found, strict=True))

        verdicts = [Verdict(language) for language, _ in readings]
        for i, (_, view) in gravest.items():
            verdicts[i] = Verdict(
                readings[i][0], view.score, view.flagged, view.threat, words.get(i, ()), view.model
            )
        return verdicts

    def _load(self, language: str, stage: str) -> Model:
        folder = find(f"{language}-{stage}", self._settings)
        model = Model.load(folder, self._device)
        if model.description.language != language:
            raise UpstanderError(
                f"{folder} holds a model for {model.description.language}, not for {language}"
            )
        return model


def _gravity(opinion: Opinion) -> tuple[bool, bool, float]:
    return opinion.threat, opinion.flagged, opinion.score
