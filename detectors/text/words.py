"""The words of a text, with jieba for Chinese."""

import logging
from functools import cache

import jieba

from detectors.text.patterns import pattern


def split(text: str, language: str) -> list[str]:
    """Pieces that join back into the text: words, and whatever lies between them."""
    if language == "zh":
        return list(_segmenter().cut(text))
    return pattern(r"[\w']+|[^\w']+").findall(text)


@cache
def _segmenter() -> jieba.Tokenizer:
    jieba.setLogLevel(logging.WARNING)
    segmenter = jieba.Tokenizer()
    # Left to itself, jieba unmarshals its dictionary from a fixed name in the shared temporary folder.
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    return segmenter
