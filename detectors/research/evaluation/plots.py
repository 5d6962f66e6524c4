"""Precision-recall and calibration plots."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, brier_score_loss, precision_recall_curve

from detectors.learning.figures import Array


def plot(curves: Mapping[str, tuple[Array, Array]], path: Path) -> None:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    ranking, calibration = figure.subplots(1, 2)
    calibration.plot([0, 1], [0, 1], ":", color="grey")
    for name, (labels, scores) in curves.items():
        precision, recall, _ = precision_recall_curve(labels, scores)
        ranking.plot(
            recall,
            precision,
            label=f"{name} (average precision {average_precision_score(labels, scores):.2f})",
        )
        observed, predicted = calibration_curve(labels, scores, n_bins=10)
        calibration.plot(
            predicted, observed, "o-", label=f"{name} (Brier {brier_score_loss(labels, scores):.3f})"
        )
    ranking.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", ylim=(0, 1.02))
    calibration.set(title="Calibration", xlabel="Mean score in each tenth", ylabel="Share labelled abusive")
    ranking.legend(loc="lower left")
    calibration.legend(loc="upper left")
    figure.savefig(path, dpi=90)
