"""From texts to rows of tokens."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain

from tokenizers import AddedToken, Tokenizer
from tokenizers.models import WordPiece
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

Encode = Callable[[Sequence[str]], list[list[int]]]
_PIECES = re.compile(r"[\u4e00-\u9fff]|[^ \u4e00-\u9fff]+")
_REMEMBERED, _LONGEST = 30_000, 30  # pieces, and the characters of one


def encoder_of(tokenizer: Tokenizer) -> Encode:
    """BERT's tokens never cross a space or a Chinese character, so each piece is put to it only once.

    That is several times quicker than having it read every text.
    """
    if not _is_berts(tokenizer):
        return lambda texts: [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts))]
    first, last = tokenizer.encode("").ids
    encode = partial(tokenizer.encode, add_special_tokens=False)
    remembered = lru_cache(_REMEMBERED)(lambda piece: tuple(encode(piece).ids))

    def row(text: str) -> list[int]:
        pieces = _PIECES.findall(text)
        if len(text) > _LONGEST and max(map(len, pieces), default=0) > _LONGEST:
            return [first, *encode(text).ids, last]
        return [first, *chain.from_iterable(map(remembered, pieces)), last]

    return lambda texts: [*map(row, texts)]


def _is_berts(tokenizer: Tokenizer) -> bool:
    normalizer, marked = tokenizer.normalizer, tokenizer.encode("a").special_tokens_mask
    return (
        isinstance(tokenizer.model, WordPiece)
        and isinstance(tokenizer.pre_tokenizer, BertPreTokenizer)
        and isinstance(normalizer, BertNormalizer)
        and normalizer.handle_chinese_chars
        and marked == [1, 0, 1]
        and all(map(_is_one_piece, tokenizer.get_added_tokens_decoder().values()))
    )


def _is_one_piece(added: AddedToken) -> bool:
    """Whether the token is found alike in a piece and in a whole text."""
    return added.content.isprintable() and not added.single_word and bool(_PIECES.fullmatch(added.content))
