"""The corpora under test, each scored once with the settings that users get."""

from dataclasses import dataclass, field
from pathlib import Path

from detectors.detector import Detector
from detectors.incidents.builder import IncidentBuilder
from detectors.research import corpora
from detectors.research.corpora import Row
from detectors.research.threads import WRITTEN
from upstander.core.errors import UpstanderError
from upstander.core.post import Post, ScoredPost
from upstander.core.read_options import ReadOptions

Scored = list[tuple[Row, ScoredPost]]
ACTED = ("roleplay",)


@dataclass
class Bench:
    detector: Detector
    builder: IncidentBuilder
    data: Path
    cases: Path
    reading: ReadOptions
    split: str = "test"
    _scored: dict[str, Scored] = field(default_factory=dict)

    def score(self, rows: list[Row], title: str) -> Scored:
        posts = self.detector.score(
            [Post.model_validate(row) for row in rows], f"Scoring {title}", explain=False
        )
        return list(zip(rows, posts, strict=True))

    def rows(self, corpus: str) -> list[Row]:
        return corpora.read_rows(self.data / f"{corpus}.{self.split}.jsonl", self.reading)

    def scored(self, corpus: str) -> Scored:
        if corpus not in self._scored:
            self._scored[corpus] = self.score(self.rows(corpus), corpus)
        return self._scored[corpus]

    def by_policy(self, language: str = "*", *, written: bool) -> list[str]:
        """The real or the model-written corpora that the policy labels. Acted chats are neither."""
        paths = sorted(self.data.glob(f"threads/{language}/*.{self.split}.*"))
        if not paths:
            raise UpstanderError(f"{self.data} has no threads/{language}/CORPUS.{self.split}.jsonl")
        names = [(path.parent.name, path.name.partition(".")[0]) for path in paths]
        return [
            f"threads/{folder}/{name}"
            for folder, name in names
            if name not in ACTED and (name in WRITTEN) == written
        ]

    def pooled(self, language: str = "*", *, written: bool) -> Scored:
        return [pair for corpus in self.by_policy(language, written=written) for pair in self.scored(corpus)]
