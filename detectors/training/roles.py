"""Training a roles folder: the cascade, and for English the group-chat model."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np
from tqdm import tqdm

from detectors import corpora
from detectors.detector import Detector
from detectors.models.catalogue import find
from detectors.models.description import DESCRIPTION_FILE, TOKENIZER_FILE, WEIGHTS_FILE, write_description
from detectors.models.model import Model
from detectors.models.plain import write_weights
from detectors.role_corpora import LabelledThread, labelled_threads
from detectors.roles.cascade import Cascade, Cues, Encoded, encode
from detectors.roles.chat import ChatModel, is_chat
from detectors.roles.listener import ENCODER_FOLDER, RolesDescription, stored, tones
from detectors.roles.remarks import Remark, Tone, read_remarks
from detectors.training.cascade import HIDDEN, fit_cascade, fit_cues
from detectors.training.chat import fit_chat
from upstander.incident import Role
from upstander.settings import Settings

# Most posts in a corpus show nothing of their author's role, whereas every written line does.
_WRITTEN_WEIGHT = 3.0
_CUE_KINDS = {"support": Role.DEFENDER, "plea": Role.VICTIM}
_BACKGROUND = {"zh": "zh/sccd.train.jsonl", "en": "en/askfm.train.jsonl"}
_BACKGROUND_POSTS = 5000
Lines = Sequence[tuple[str, Role]]


@dataclass(frozen=True)
class EncodedThread:
    source: LabelledThread
    remarks: list[Remark]
    posts: Encoded


class RoleTrainer:
    """Encodes each post once, so that fitting on one subset of threads after another is quick."""

    def __init__(self, encoder: Model, cues: Cues, corrected: Lines = ()) -> None:
        self._encoder = encoder
        self._cues = cues
        written = corpora.role_lines(encoder.description.language)
        written += [(line, role) for line, role in corrected if role != Role.BYSTANDER]
        self._written_roles = [role for _, role in written]
        self._written = encode(encoder, [line for line, _ in written])
        self._cascades: dict[frozenset[str], Cascade] = {}

    def encode(self, thread: LabelledThread) -> EncodedThread:
        remarks = read_remarks(thread.posts, lambda texts: [Tone()] * len(texts))
        return EncodedThread(thread, remarks, encode(self._encoder, [remark.text for remark in remarks]))

    def heard(self, thread: EncodedThread, cascade: Cascade) -> list[Remark]:
        heard = tones(cascade.predict(thread.posts), self._cues.predict(thread.posts))
        return [replace(remark, tone=tone) for remark, tone in zip(thread.remarks, heard, strict=True)]

    def cascade(self, threads: Sequence[EncodedThread]) -> Cascade:
        key = frozenset(thread.source.id for thread in threads)
        if key not in self._cascades:
            posts = [
                (post, role)
                for thread in threads
                for remark, post in zip(thread.remarks, thread.posts, strict=True)
                if (role := thread.source.roles.get(remark.person, Role.BYSTANDER)) != Role.BYSTANDER
            ]
            self._cascades[key] = fit_cascade(
                np.array([*(post for post, _ in posts), *self._written]),
                [role for _, role in posts] + self._written_roles,
                np.repeat([1.0, _WRITTEN_WEIGHT], [len(posts), len(self._written)]),
            )
        return self._cascades[key]

    def chat(self, threads: Sequence[EncodedThread]) -> ChatModel | None:
        """Each chat is heard by a cascade that never saw its scenario, as a user's chat will be."""
        chats = []
        for thread in tqdm([t for t in threads if is_chat(t.remarks)], "Fitting roles", unit="chat", delay=3):
            cascade = self.cascade(
                [other for other in threads if other.source.scenario != thread.source.scenario]
            )
            chats.append((self.heard(thread, cascade), thread.source.roles))
        return fit_chat(chats)


def train_cues(encoder: Model, data: Path, corrected: Lines = ()) -> Cues:
    """Real posts are the background: few of them defend or plead, so all count as doing neither."""
    language = encoder.description.language
    rows = corpora.read_rows(data / _BACKGROUND[language])
    rows = [*Random(0).sample(rows, min(len(rows), _BACKGROUND_POSTS)), *corpora.written(language, "train")]
    lines = [(row["text"], _CUE_KINDS.get(row.get("kind", ""), Role.BYSTANDER)) for row in rows]
    lines += [*corpora.role_lines(language), *corrected]
    return fit_cues(encode(encoder, [text for text, _ in lines]), [role for _, role in lines])


def train_roles(
    language: str, data: Path, out: Path, settings: Settings, corrections: Path | None = None
) -> RolesDescription:
    """Write a roles folder over the compact model that the settings select."""
    corrected = corpora.corrected_role_lines(corrections, language) if corrections else []
    detector = Detector(settings)
    encoder = detector.stages(language).first
    cues = train_cues(encoder, data, corrected)
    trainer = RoleTrainer(encoder, cues, corrected)
    threads = [
        trainer.encode(thread) for thread in labelled_threads(data, language, ("train", "dev"), detector)
    ]
    chat = trainer.chat(threads)
    digest = write_weights(out, stored(trainer.cascade(threads), cues).state_dict())
    version = f"{language}-roles-{hashlib.sha256(f'{digest}{chat}'.encode()).hexdigest()[:8]}"

    source = find(f"{language}-compact", settings)
    (out / ENCODER_FOLDER).mkdir(exist_ok=True)
    for name in (DESCRIPTION_FILE, WEIGHTS_FILE, TOKENIZER_FILE):
        if (source / name).exists():
            shutil.copyfile(source / name, out / ENCODER_FOLDER / name)
    description = RolesDescription(version=version, language=language, hidden=HIDDEN, chat=chat)
    write_description(out, description)
    return description
