"""Building encoders: a pretrained one from the hub or a folder, a new XLNet, or word vectors."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import transformers
from tokenizers import Tokenizer
from torch import nn

from detectors.models.description import Architecture
from detectors.models.network import Classifier
from upstander.core.errors import UpstanderError


class EncoderUnavailableError(UpstanderError):
    def __init__(self, encoder: str, cause: Exception) -> None:
        self.encoder = encoder
        super().__init__(
            f"The encoder {encoder} could not be fetched ({type(cause).__name__}: "
            f"{str(cause).strip().partition(chr(10))[0]})\n"
            "To run on the bundled compact models alone, which are less accurate, set "
            "UPSTANDER_COMPACT_ONLY=true.\n"
            "To prepare an offline machine, run `upstander fetch` on a connected one, copy its Hugging Face "
            "cache (~/.cache/huggingface, or $HF_HOME) across, and set HF_HUB_OFFLINE=1."
        )


def pretrained(name: str, layers: int) -> Any:
    """The lowest layers of a pretrained encoder."""
    # Leaving out upper layers and the pretraining head is intended, and would print a long report.
    transformers.logging.set_verbosity_error()
    with _fetching(name):
        encoder = transformers.AutoModel.from_pretrained(name, num_hidden_layers=layers, dtype="float32")
    if getattr(encoder, "pooler", None) is not None:
        encoder.pooler = None
    if encoder.config.model_type == "xlnet":
        encoder.config.use_mems_eval = False
    return encoder


def pretrained_tokenizer(name: str) -> Tokenizer:
    with _fetching(name):
        return transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise EncoderUnavailableError(name, error) from error


def build(architecture: Architecture, tokenizer: Tokenizer) -> Any:
    """The architecture's encoder, before any training of ours."""
    if architecture.encoder:
        return pretrained(architecture.encoder, architecture.layers)
    if architecture.words:
        return nn.Embedding(tokenizer.get_vocab_size(), architecture.words.width)
    return _new_xlnet(architecture)


def digest(encoder: Any) -> str:
    """Identifies pretrained weights, because an adapter over different ones gives wrong scores silently."""
    embeddings = encoder.get_input_embeddings().weight[:2000]
    return hashlib.sha256(embeddings.detach().cpu().numpy().tobytes()).hexdigest()[:16]


def _new_xlnet(architecture: Architecture) -> Any:
    sizes = architecture.xlnet
    assert sizes is not None
    config = transformers.XLNetConfig(
        vocab_size=sizes.vocabulary,
        d_model=sizes.width,
        n_layer=architecture.layers,
        n_head=sizes.attention_heads,
        d_inner=2 * sizes.width,
        dropout=architecture.dropout,
        use_mems_eval=False,
    )
    return transformers.XLNetModel(config)


def assemble(encoder: Any, architecture: Architecture) -> Classifier:
    """The encoder with its head and, if the architecture has one, an untrained LoRA adapter."""
    width = architecture.words.width if architecture.words else encoder.config.hidden_size
    for name, weight in encoder.named_parameters() if architecture.frozen_layers else ():
        weight.requires_grad = _layer(name) >= architecture.frozen_layers
    if architecture.adapter_rank:
        from peft import LoraConfig, get_peft_model  # slow to import, and compact models do without

        first = architecture.layers - architecture.adapter_layers
        targets = [
            name
            for name, module in encoder.named_modules()
            if isinstance(module, nn.Linear) and _layer(name) >= first
        ]
        rank = architecture.adapter_rank
        encoder = get_peft_model(encoder, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets))
    return Classifier(encoder, width, architecture)


def _layer(name: str) -> int:
    """Which layer a weight or module is in. Embeddings come before the first."""
    found = re.search(r"\.(\d+)\.", name)
    return int(found[1]) if found else -1
