"""Fitting the classical baselines with scikit-learn."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC
from tokenizers import Tokenizer

from detectors.models.classical import Classical
from detectors.models.description import Words
from detectors.models.outputs import ABUSE
from detectors.models.words import SPECIAL, word_tokenizer, words_of
from detectors.research.training.examples import Example
from detectors.research.training.recipe import Recipe
from detectors.research.training.steps import balancing_weights

_TREES = 100


def estimator(head: str, seed: int) -> Any:
    return {
        "nb": MultinomialNB(),
        "svm": LinearSVC(random_state=seed),
        "lr": LogisticRegression(max_iter=1000),
        "rf": RandomForestClassifier(_TREES, random_state=seed, n_jobs=torch.get_num_threads()),
    }[head]


def fit_classical(recipe: Recipe, examples: Sequence[Example], sizes: Words) -> tuple[Classical, Tokenizer]:
    sentences = [words_of(example.text, recipe.language) for example in examples]
    words = [word for word, _ in Counter(w for s in sentences for w in s).most_common(sizes.vocabulary)]
    tfidf = TfidfVectorizer(analyzer=list, vocabulary=words)
    weights = np.array([example.weights[ABUSE] for example in examples])
    if recipe.balance != "none":
        weights *= balancing_weights(examples)
    fitted = estimator(recipe.architecture.head, recipe.seed).fit(
        tfidf.fit_transform(sentences),
        [example.label for example in examples],
        sample_weight=None if (weights == 1).all() else weights,
    )
    arrays = _forest(fitted) if isinstance(fitted, RandomForestClassifier) else _linear(fitted)
    arrays["idf"] = _after_special(tfidf.idf_)
    return Classical({name: torch.tensor(array) for name, array in arrays.items()}), word_tokenizer(words)


def _after_special(values: Any) -> Any:
    return np.pad(values, (len(SPECIAL), 0))


def _linear(fitted: Any) -> dict[str, Any]:
    if isinstance(fitted, MultinomialNB):
        coefficients, intercept = np.diff(fitted.feature_log_prob_, axis=0), np.diff(fitted.class_log_prior_)
    else:
        coefficients, intercept = fitted.coef_, fitted.intercept_
    return {"coefficients": _after_special(coefficients[0]), "intercept": intercept}


def _forest(fitted: Any) -> dict[str, Any]:
    trees = [member.tree_ for member in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        both = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(both < 0, np.arange(tree.node_count)[:, None], both))
    return {
        "roots": roots,
        "branches": np.concatenate(children),
        "word": np.concatenate([tree.feature.clip(0) + len(SPECIAL) for tree in trees]),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "share": np.concatenate([tree.value[:, 0, 1] for tree in trees]),
    }
