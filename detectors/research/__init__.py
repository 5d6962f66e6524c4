"""Training from corpora, evaluation, and the papers' tables. Serving code never imports it."""

from importlib.util import find_spec

from upstander.core.errors import UpstanderError

if not all(map(find_spec, ("gensim", "matplotlib", "sklearn"))):
    raise UpstanderError("This needs the `research` extra. In a clone: pip install '.[research]'")
