"""The first paper's tables: weighted F1 on COLD."""

import logging

from sklearn.metrics import f1_score

from detectors.learning.figures import table
from detectors.models.encoders import EncoderUnavailableError
from detectors.research.reproduction import published
from detectors.research.reproduction.findings import Findings, summary
from detectors.research.reproduction.protocols import Protocol, reshuffled
from detectors.research.reproduction.study import Study
from detectors.research.reproduction.tables import Table

log = logging.getLogger(__name__)


def on_cold(study: Study, chosen: Table) -> Findings:
    findings, official = Findings("Weighted F1", ran=False), published.cold(study.data, study.encoding)
    cells = {
        preset: [f"`{preset}`", f"{figure:g}" if figure else ""] for preset, figure in chosen.rows.items()
    }
    for preset, figure in chosen.rows.items():
        if figure:
            findings.mark("Paper", preset, [figure])
    sizes = []
    for protocol in study.protocols:
        splits = reshuffled(official, study.seed) if protocol == Protocol.RESHUFFLED else official
        sizes.append(f"{protocol} " + " / ".join(f"{len(splits[s]):,}" for s in ("train", "dev", "test")))
        data = study.data_folder("zh/cold", splits)
        texts, truth = ([row[name] for row in splits["test"]] for name in ("text", "label"))
        for preset in chosen.rows:
            try:
                runs = [
                    study.outputs(r, data, protocol, texts) for r in study.recipes(preset, chosen.changes)
                ]
            except EncoderUnavailableError as error:
                log.warning("%s is not run. %s", preset, str(error).partition("\n")[0])
                cells[preset].append(f"not run: {error.encoder} could not be fetched")
                continue
            scores = [f1_score(truth, outputs[:, 0] > 0, average="weighted") for outputs in runs]
            log.info("%s, %s: %s", preset, protocol, summary(scores))
            cells[preset].append(summary(scores))
            findings.mark(f"Ours, {protocol}", preset, scores)
            findings.ran = True
    findings.sections += [
        table(["System", "Paper", *(f"Ours, {protocol}" for protocol in study.protocols)], cells.values()),
        f"Weighted F1 on the test split. Rows in train / dev / test: {'; '.join(sizes)}.",
    ]
    return findings
