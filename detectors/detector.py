"""Giving posts their verdicts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from operator import length_hint
from pathlib import Path

from tqdm import tqdm

from detectors.engines.devices import device_name
from detectors.engines.loading import load_model
from detectors.models import adjustments
from detectors.models.adapter import Adapter
from detectors.models.attribution import Attribution
from detectors.models.cache import BatchCache
from detectors.models.catalogue import ADAPTER, BUNDLED, HOMOPHONES, find, own
from detectors.models.description import read_description
from detectors.models.homophones import Homophones
from detectors.models.model import Model
from detectors.models.outputs import OUTPUTS, Floats
from detectors.models.stages import StageResult, Stages
from detectors.text.preparation import SCORED_LANGUAGES, PreparedText, prepare, read
from detectors.text.quotation import split_quotations, unwrapped
from detectors.text.terms import terms_of
from upstander.core.community import Community
from upstander.core.errors import UpstanderError
from upstander.core.post import UNREAD, Post, ScoredPost, Verdict, with_verdict
from upstander.core.settings import Settings, load_settings

_BATCH = 512
_WARM_UP = [
    "你這個傻逼",
    "you are a f*cking idiot lol",
    "ni shi shabi",
    "quelle belle journée",
    "오늘 날씨가 좋네요",
    "@暴躁老哥 好",
]
_REMEMBERED = 100_000  # texts in each language


class Detector:
    """Loads each language's models when it first meets that language."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings = settings or load_settings()
        on_gpu = device_name(settings.device) != "cpu"
        self._refer_all = settings.second_opinions == "all" or (settings.second_opinions == "auto" and on_gpu)
        self._stages: dict[str, Stages] = {}
        self._attributions: dict[str, Attribution] = {}
        self._results = {language: BatchCache[str, StageResult](_REMEMBERED) for language in SCORED_LANGUAGES}
        self._words = {
            language: BatchCache[str, tuple[str, ...]](_REMEMBERED) for language in SCORED_LANGUAGES
        }
        self.thresholds: dict[str | None, Floats] = {}  # for each `model` that a verdict has named
        folder = own(ADAPTER, settings)
        self.adapter = read_description(folder, Adapter) if folder else None

    def with_adapter(self, adapter: Adapter | None) -> "Detector":
        """A detector that shares this one's models and its memory of texts."""
        other = copy(self)
        other.adapter = adapter
        return other

    def stages(self, language: str) -> Stages:
        if language not in self._stages:
            compact, base = (find(f"{language}-{stage}", self._settings) for stage in ("compact", "base"))
            second = None if self._settings.compact_only else self._load(language, base)
            first = policy_model = self._load(language, compact)
            if first.description.architecture.answered < OUTPUTS:
                policy_model = self._load(language, BUNDLED / f"{language}-compact")
            self._attributions[language] = Attribution(first)
            homophones = Homophones(find(HOMOPHONES, self._settings)) if language == "zh" else None
            self._stages[language] = Stages(first, second, policy_model, self._refer_all, homophones)
        return self._stages[language]

    def check(self) -> None:
        """Load and run every model, so that a missing or broken one shows before any post depends on it."""
        for language in SCORED_LANGUAGES:
            stages = self.stages(language)
            for model in filter(None, (stages.first, stages.second, stages.policy_model)):
                model.logits(["hello"])

    def warm_up(self) -> None:
        """Load the models and the dictionaries, whose first use would delay the first score."""
        self.score_texts(_WARM_UP)

    def score(self, posts: Iterable[Post], title: str, *, explain: bool = True) -> Iterator[ScoredPost]:
        """Posts with their verdicts, a batch at a time and with a progress bar."""
        now = datetime.now(UTC)
        remaining = iter(posts)
        with tqdm(desc=title, total=length_hint(posts) or None, unit="post", delay=3, disable=None) as bar:
            while batch := list(islice(remaining, _BATCH)):
                for post, verdict in zip(batch, self.judge(batch, explain=explain), strict=True):
                    yield with_verdict(post, verdict, now)
                bar.update(len(batch))

    def score_texts(self, texts: Iterable[str], language: str | None = None) -> list[Verdict]:
        """A verdict for each text, in order."""
        if isinstance(texts, str):
            raise TypeError("score_texts takes a list of texts, not one string")
        return self.judge(Post.of_texts(texts, language))

    def judge(
        self,
        posts: Sequence[Post],
        *,
        explain: bool = True,
        communities: Mapping[str, Community] | None = None,
    ) -> list[Verdict]:
        """A verdict for each post. With `explain`, a flagged one has the words that drove its score."""
        rules = [(communities or {}).get(post.platform) for post in posts]
        results = self.read([(post.text, post.language) for post in posts], rules)
        verdicts = [
            Verdict(UNREAD) if post.media and not post.text.strip() else result.verdict
            for post, (_, result) in zip(posts, results, strict=True)
        ]
        flagged = [i for i, verdict in enumerate(verdicts) if verdict.flagged]

        own_words = {i: said for i in flagged for said, quoted in [split_quotations(posts[i].text)] if quoted}
        unquoted = self.read(
            [(said, posts[i].language) for i, said in own_words.items()], [rules[i] for i in own_words]
        )
        for i, (_, result) in zip(own_words, unquoted, strict=True):
            verdicts[i] = replace(verdicts[i], quoting=not result.verdict.flagged)

        unexplained = [i for i in flagged if explain and not verdicts[i].words]
        for language in SCORED_LANGUAGES:
            if windows := {i: results[i][1].window for i in unexplained if results[i][0] == language}:
                found = self._words[language].get_many(
                    [*windows.values()], self._attributions[language].words
                )
                for i, words in zip(windows, found, strict=True):
                    verdicts[i] = replace(verdicts[i], words=words)
        return verdicts

    def read(
        self, texts: Sequence[tuple[str, str | None]], rules: Sequence[Community | None] = ()
    ) -> list[tuple[str | None, StageResult]]:
        """For each text and its declared language, the language whose models decide, and what they say.

        A post that mixes Chinese and English is read in both, and the graver view stands. One with a part
        that no model reads is unknown, unless the rest is already cause for concern.
        """
        prepared = [read(text, declared) for text, declared in texts]
        views: list[list[tuple[str | None, StageResult]]] = [[] for _ in texts]
        with_terms = {i: rule for i, rule in enumerate(rules) if rule and (rule.terms or rule.harmless_terms)}
        for i in with_terms:  # a made-up word may make a post look foreign, and a term counts in any language
            if prepared[i].partly_unread and prepared[i].parts.keys() <= {"en"}:
                whole = prepare(texts[i][0], "en")
                if (found := terms_of(with_terms[i], "en").apply(whole, texts[i][0])[1]) and found.counted:
                    prepared[i] = replace(prepared[i], parts={"en": whole})
        for language in SCORED_LANGUAGES:
            if parts := {
                i: unwrapped(text.parts[language])
                for i, text in enumerate(prepared)
                if language in text.parts
            }:
                for i, result in self._results_of(language, parts, with_terms, texts).items():
                    views[i].append((language, result))
        return [_standing(text, some) for text, some in zip(prepared, views, strict=True)]

    def unadjusted(self, language: str, prepared: Sequence[str]) -> list[StageResult]:
        """What one language's models say of prepared texts, with no adapter and no terms."""
        return self._results[language].get_many(prepared, self.stages(language).judge)

    def _results_of(
        self,
        language: str,
        parts: dict[int, str],
        rules: Mapping[int, Community],
        raw: Sequence[tuple[str, str | None]],
    ) -> dict[int, StageResult]:
        matchers = {
            id(rule): terms_of(rule, language) for rule in {id(r): r for r in rules.values()}.values()
        }
        applied = {i: matchers[id(rules[i])].apply(parts[i], raw[i][0]) for i in rules.keys() & parts.keys()}
        texts = [applied[i][0] if i in applied else text for i, text in parts.items()]
        results = self.unadjusted(language, texts)
        reported = adjustments.reported_terms(applied, language, self.unadjusted)
        if self.adapter and (weights := self.adapter.languages.get(language)):
            results = adjustments.adapted(results, texts, weights, self.adapter.version, self.unadjusted)
        self.thresholds |= {result.verdict.model: result.thresholds for result in results}
        read = {
            i: StageResult(r.verdict, r.window, r.thresholds, text)
            for i, r, text in zip(parts, results, texts, strict=True)
        }
        return read | {
            i: adjustments.with_terms(read[i], found, reported=i in reported)
            for i, (_, found) in applied.items()
            if found
        }

    def _load(self, language: str, folder: Path) -> Model:
        model = load_model(folder, self._settings)
        if model.description.language != language:
            raise UpstanderError(
                f"{folder} holds a model for {model.description.language}, not for {language}"
            )
        return model


def _standing(
    text: PreparedText, views: list[tuple[str | None, StageResult]]
) -> tuple[str | None, StageResult]:
    whole = text.language in SCORED_LANGUAGES and not text.partly_unread
    distress = any(result.verdict.distress for _, result in views)
    if not views or not (whole or distress or any(result.verdict.flagged for _, result in views)):
        return None, StageResult(Verdict(text.language), "")
    language, result = max(views, key=lambda view: _gravity(view[1].verdict))
    if not (whole or result.verdict.flagged):  # the distress stands, but a low score would clear the rest
        unknown = replace(result.verdict, score=None, flagged=None, hostility=None, harms=())
        result = replace(result, verdict=unknown)
    if (result.verdict.language, result.verdict.distress) != (text.language, distress):
        result = replace(result, verdict=replace(result.verdict, language=text.language, distress=distress))
    return language, result


def _gravity(verdict: Verdict) -> tuple[bool, int, float]:
    return verdict.threat, verdict.hostility or 0, verdict.score or 0.0
