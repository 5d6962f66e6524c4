"""Giving posts their verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from operator import length_hint
from pathlib import Path

from tqdm import tqdm

from detectors.attribution import Attribution
from detectors.engines.loading import load_model
from detectors.memory import Memory
from detectors.models.catalogue import BUNDLED, find
from detectors.models.hardware import choose_device
from detectors.models.model import Model
from detectors.stages import Opinion, Stages
from detectors.text.preparation import SCORED_LANGUAGES, read
from upstander.errors import UpstanderError
from upstander.post import Post, ScoredPost, Verdict, with_verdict
from upstander.settings import Settings, load_settings

_BATCH = 512
_WARM_UP = ["你這個傻逼", "you are a f*cking idiot lol", "ni shi shabi", "quelle belle journée"]
_REMEMBERED = 100_000  # texts in each language


class Detector:
    """Loads each language's models when it first meets that language."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings = settings or load_settings()
        on_gpu = choose_device(settings.device).type == "cuda"
        self._refer_all = settings.second_opinions == "all" or (settings.second_opinions == "auto" and on_gpu)
        self._stages: dict[str, Stages] = {}
        self._attributions: dict[str, Attribution] = {}
        self._opinions = {language: Memory[str, Opinion](_REMEMBERED) for language in SCORED_LANGUAGES}
        self._words = {language: Memory[str, tuple[str, ...]](_REMEMBERED) for language in SCORED_LANGUAGES}

    def stages(self, language: str) -> Stages:
        if language not in self._stages:
            compact, base = (find(f"{language}-{stage}", self._settings) for stage in ("compact", "base"))
            second = None if self._settings.compact_only else self._load(language, base)
            first = lookout = self._load(language, compact)
            if not first.description.architecture.knows_threats:
                lookout = self._load(language, BUNDLED / f"{language}-compact")
            self._attributions[language] = Attribution(first)
            self._stages[language] = Stages(first, second, lookout, self._refer_all)
        return self._stages[language]

    def check(self) -> None:
        """Load and run every model, so that a missing or broken one shows before any post depends on it."""
        for language in SCORED_LANGUAGES:
            stages = self.stages(language)
            for model in filter(None, (stages.first, stages.second, stages.lookout)):
                model.logits(["hello"])

    def warm_up(self) -> None:
        """Load the models and the dictionaries, whose first use would delay the first score."""
        self.score_texts(_WARM_UP)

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
            if not texts:
                continue
            opinions = self._opinions[language].recall(list(texts.values()), self.stages(language).judge)
            for i, opinion in zip(texts, opinions, strict=True):
                if i not in gravest or _gravity(opinion) > _gravity(gravest[i][1]):
                    gravest[i] = (language, opinion)

        words: dict[int, tuple[str, ...]] = {}
        for language in SCORED_LANGUAGES if explain else ():
            if flagged := {i: o.window for i, (used, o) in gravest.items() if used == language and o.flagged}:
                found = self._words[language].recall(
                    list(flagged.values()), self._attributions[language].words
                )
                words.update(zip(flagged, found, strict=True))

        verdicts = [Verdict(language) for language, _ in readings]
        for i, (_, view) in gravest.items():
            verdicts[i] = Verdict(
                readings[i][0], view.score, view.flagged, view.threat, words.get(i, ()), view.model
            )
        return verdicts

    def _load(self, language: str, folder: Path) -> Model:
        model = load_model(folder, self._settings)
        if model.description.language != language:
            raise UpstanderError(
                f"{folder} holds a model for {model.description.language}, not for {language}"
            )
        return model


def _gravity(opinion: Opinion) -> tuple[bool, bool, float]:
    return opinion.threat, opinion.flagged, opinion.score
