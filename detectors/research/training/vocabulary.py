"""A compact model's tokens and first embeddings, cut down from a pretrained encoder's."""

from collections import Counter
from collections.abc import Sequence

import torch
from tokenizers import Tokenizer, models, processors
from torch import Tensor

from detectors.models import encoders
from detectors.models.description import XLNetSizes
from detectors.models.words import SPECIAL
from upstander.core.errors import UpstanderError

_SPELLING = [prefix + c for c in "abcdefghijklmnopqrstuvwxyz0123456789" for prefix in ("", "##")]


def inherit(name: str, texts: Sequence[str], sizes: XLNetSizes) -> tuple[Tokenizer, Tensor]:
    """The tokens that these texts use most, with the principal components of their pretrained embeddings."""
    encoder, source = encoders.pretrained(name, layers=1), encoders.pretrained_tokenizer(name)
    if not isinstance(source.model, models.WordPiece):
        raise UpstanderError(f"vocabulary_from needs a WordPiece encoder such as BERT, and {name} is not one")
    source.no_padding()
    known = source.get_vocab()
    counts = Counter(token for encoding in source.encode_batch(list(texts)) for token in encoding.tokens)
    wanted = [
        *SPECIAL,
        *_SPELLING,
        *(token for token, _ in counts.most_common()),
        *sorted(known, key=known.__getitem__),
    ]
    tokens = [token for token in dict.fromkeys(wanted) if token in known][: sizes.vocabulary]

    tokenizer = Tokenizer(models.WordPiece({token: i for i, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = source.normalizer, source.pre_tokenizer
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))

    vectors = encoder.get_input_embeddings().weight.detach()[[known[token] for token in tokens]]
    vectors = vectors - vectors.mean(0)
    projected = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[: sizes.width].T
    embeddings = torch.zeros(sizes.vocabulary, sizes.width)
    embeddings[: len(tokens), : projected.shape[1]] = 0.5 * projected / projected.std()
    return tokenizer, embeddings
