"""Small corpora of the bundled examples, and small untrained encoders in the form that the hub serves."""

import json

import torch
import transformers
from tokenizers import Tokenizer

from detectors import examples as bundled
from detectors.models.catalogue import BUNDLED
from detectors.research import corpora

PLAIN_TEXTS = ["hi", "you are a pathetic loser and everyone knows it", "see you at the station at nine " * 5]


def furnish(folder):
    write(folder / "own.dev.jsonl", spread(bundled.written("en", "dev"), 800))
    write(folder / "plain.train.jsonl", ({"text": text} for text in PLAIN_TEXTS))
    source = Tokenizer.from_file(str(BUNDLED / "en-compact" / "tokenizer.json"))
    tokenizer, size = transformers.PreTrainedTokenizerFast(tokenizer_object=source), source.get_vocab_size()
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    configs = {
        "bert": transformers.BertConfig(vocab_size=size, **sizes),
        "albert": transformers.AlbertConfig(vocab_size=size, embedding_size=16, **sizes),
        "electra": transformers.ElectraConfig(vocab_size=size, embedding_size=32, **sizes),
        "ernie": transformers.ErnieConfig(vocab_size=size, use_task_id=True, **sizes),
        "distilbert": transformers.DistilBertConfig(
            vocab_size=size, dim=32, n_layers=2, n_heads=2, hidden_dim=32
        ),
        "xlnet": transformers.XLNetConfig(vocab_size=size, d_model=32, n_layer=2, n_head=2, d_inner=32),
    }
    torch.manual_seed(0)
    for name, config in configs.items():
        transformers.AutoModel.from_config(config).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


def spread(rows, count):
    """So many of the rows, from all through them. Tests then cost the same as the examples grow."""
    rows = list(rows)
    return rows[:: len(rows) // count][:count]


def examples(language, count):
    """Labelled rows of both classes."""
    rows = spread(corpora.labelled(list(bundled.written(language, "train"))), count)
    return [{"text": row["text"], "label": row["label"]} for row in rows]


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
