"""The corpora under test, each scored once with the settings that users get."""

from dataclasses import dataclass, field
from pathlib import Path

from detectors.detector import Detector
from detectors.research import corpora
from detectors.research.corpora import Row
from upstander.core.post import Post, ScoredPost
from upstander.core.read_options import ReadOptions
from upstander.core.settings import Settings

Scored = list[tuple[Row, ScoredPost]]


@dataclass
class Bench:
    settings: Settings
    detector: Detector
    data: Path
    cases: Path
    reading: ReadOptions
    _scored: dict[str, Scored] = field(default_factory=dict)

    def score(self, rows: list[Row], title: str) -> Scored:
        posts = self.detector.score(
            [Post.model_validate(row) for row in rows], f"Scoring {title}", explain=False
        )
        return list(zip(rows, posts, strict=True))

    def test_split(self, corpus: str) -> Scored:
        if corpus not in self._scored:
            self._scored[corpus] = self.score(
                corpora.read_rows(self.data / f"{corpus}.test.jsonl", self.reading), corpus
            )
        return self._scored[corpus]
