"""What the stream is compared with. Neither rival pays for Kafka, Postgres or roles."""

import torch
import transformers

from benchmarks.networks import PAPER_BATCH, paper_rate, rate
from detectors.models.encoders import pretrained_tokenizer
from detectors.research.corpora import Row

BERT, DETOXIFY = "google-bert/bert-base-chinese", "unitary/toxic-bert"
_PEER_POSTS, _PEER_BATCH = 192, 16


def paper(rows: list[Row]) -> float:
    """Every post is padded to one length, so which posts they are makes no difference."""
    encodings = pretrained_tokenizer(BERT).encode_batch([row["text"] for row in rows[:PAPER_BATCH]])
    return paper_rate([encoding.ids for encoding in encodings], torch.device("cpu"))


def peer(model: str, rows: list[Row]) -> float:
    texts = [row["text"] for row in rows[:: max(1, len(rows) // _PEER_POSTS)]]
    transformers.logging.set_verbosity_error()
    classify = transformers.pipeline("text-classification", model, device="cpu")
    classify(texts[:2])
    return rate(lambda: classify(texts, batch_size=_PEER_BATCH, truncation=True), len(texts))
