"""Training a roles folder: the cascade, and for English the group-chat model."""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from detectors import corpora
from detectors.detector import Detector
from detectors.models.catalogue import find
from detectors.models.description import DESCRIPTION_FILE, TOKENIZER_FILE, WEIGHTS_FILE, write_description
from detectors.models.model import Floats, Model, write_weights
from detectors.role_corpora import LabelledThread, labelled_threads
from detectors.roles.cascade import Cascade
from detectors.roles.chat import ROLES, ChatModel, describe, is_chat
from detectors.roles.listener import ENCODER_FOLDER, RolesDescription, encode, tones
from detectors.roles.remarks import Remark, Tone, read_remarks
from detectors.training.cascade import HIDDEN, fit_cascade
from upstander.incident import Role
from upstander.settings import Settings

_WRITTEN_ROLES = {
    "support": Role.DEFENDER,
    "plea": Role.VICTIM,
    "insult": Role.HARASSER,
    "no_swearing": Role.HARASSER,
}
_REGULARISATION = 0.1


@dataclass(frozen=True)
class EncodedThread:
    source: LabelledThread
    remarks: list[Remark]
    features: Floats


class RoleTrainer:
    """Encodes each post once, so that fitting on one subset of threads after another is quick."""

    def __init__(self, encoder: Model) -> None:
        self._encoder = encoder
        written = [
            row
            for row in corpora.written(encoder.description.language, "train")
            if row["kind"] in _WRITTEN_ROLES
        ]
        self._written_roles = [_WRITTEN_ROLES[row["kind"]] for row in written]
        self._written = encode(encoder, [row["text"] for row in written])
        self._cascades: dict[frozenset[str], Cascade] = {}

    def encode(self, thread: LabelledThread) -> EncodedThread:
        remarks = read_remarks(thread.posts, lambda texts: [Tone()] * len(texts))
        return EncodedThread(thread, remarks, encode(self._encoder, [remark.text for remark in remarks]))

    def heard(self, thread: EncodedThread, cascade: Cascade) -> list[Remark]:
        heard = tones(self._encoder, cascade, thread.features)
        return [replace(remark, tone=tone) for remark, tone in zip(thread.remarks, heard, strict=True)]

    def cascade(self, threads: Sequence[EncodedThread]) -> Cascade:
        key = frozenset(thread.source.id for thread in threads)
        if key not in self._cascades:
            posts = [
                (vector, role)
                for thread in threads
                for remark, vector in zip(thread.remarks, thread.features, strict=True)
                if (role := thread.source.roles.get(remark.person, Role.BYSTANDER)) != Role.BYSTANDER
            ]
            self._cascades[key] = fit_cascade(
                np.array([*(vector for vector, _ in posts), *self._written]),
                [role for _, role in posts] + self._written_roles,
                [True] * len(posts) + [False] * len(self._written),
            )
        return self._cascades[key]

    def chat(self, threads: Sequence[EncodedThread]) -> ChatModel | None:
        """Each chat is heard by a cascade that never saw its scenario, as a user's chat will be."""
        scenarios = defaultdict(list)
        for thread in threads:
            if is_chat(thread.remarks):
                scenarios[thread.source.scenario].append(thread)
        rows, labels = [], []
        for scenario, chats in tqdm(scenarios.items(), "Fitting roles", unit="scenario", leave=False):
            cascade = self.cascade([thread for thread in threads if thread.source.scenario != scenario])
            for thread in chats:
                remarks = self.heard(thread, cascade)
                # An incident is reported while its chat is still going on, so beginnings are examples too.
                for part in filter(is_chat, (remarks[: len(remarks) * n // 4] for n in (1, 2, 3, 4))):
                    people, features = describe(part)
                    rows += list(features)
                    labels += [
                        ROLES.index(thread.source.roles.get(person, Role.BYSTANDER)) for person in people
                    ]
        if len(set(labels)) < len(ROLES):
            return None
        scaler = StandardScaler().fit(rows)
        fitted = LogisticRegression(C=_REGULARISATION, max_iter=1000).fit(scaler.transform(rows), labels)
        weights = fitted.coef_ / scaler.scale_
        biases = fitted.intercept_ - weights @ scaler.mean_
        return ChatModel(weights=weights.round(4).tolist(), biases=biases.round(4).tolist())


def train_roles(language: str, data: Path, out: Path, settings: Settings) -> RolesDescription:
    """Write a roles folder over the compact model that the settings select."""
    detector = Detector(settings)
    trainer = RoleTrainer(detector.stages(language).first)
    threads = [
        trainer.encode(thread) for thread in labelled_threads(data, language, ("train", "dev"), detector)
    ]
    chat = trainer.chat(threads)
    digest = write_weights(out, trainer.cascade(threads).state_dict())
    version = f"{language}-roles-{hashlib.sha256(f'{digest}{chat}'.encode()).hexdigest()[:8]}"

    source = find(f"{language}-compact", settings)
    (out / ENCODER_FOLDER).mkdir(exist_ok=True)
    for name in (DESCRIPTION_FILE, WEIGHTS_FILE, TOKENIZER_FILE):
        if (source / name).exists():
            shutil.copyfile(source / name, out / ENCODER_FOLDER / name)
    description = RolesDescription(version=version, language=language, hidden=HIDDEN, chat=chat)
    write_description(out, description)
    return description
