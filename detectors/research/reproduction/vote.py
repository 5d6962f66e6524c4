"""The second paper's detection: three voters trained on OLID, and tested there and on ASKfm."""

import numpy as np
from sklearn.metrics import f1_score, precision_recall_fscore_support

from detectors.learning.figures import table
from detectors.research import corpora
from detectors.research.reproduction import published
from detectors.research.reproduction.findings import Findings, summary
from detectors.research.reproduction.study import Study
from detectors.research.reproduction.tables import Table

_JUDGES = ("The vote", "A, mostly offensive", "B, mostly inoffensive", "C, where they disagree")
_ASKFM = "en/askfm.test.jsonl"


def on_olid(study: Study, chosen: Table) -> Findings:
    [(preset, figure)] = chosen.rows.items()
    findings, olid = Findings("Weighted F1"), published.olid(study.data, study.encoding)
    tests, notes = {"OLID": olid["test"]}, []
    if corpora.exists(study.data / _ASKFM):
        tests["ASKfm"] = published.own(study.data / _ASKFM, study.encoding)
    else:
        notes.append(f"Not tested on ASKfm: the data folder has no {_ASKFM}.")
    if study.amica:
        tests["AMiCA"] = corpora.read_rows(study.amica)
    findings.mark("Paper, on AMiCA", _JUDGES[0], [figure])

    data, rows = study.data_folder("en/olid", olid), []
    for name, posts in tests.items():
        texts, truth = ([post[field] for post in posts] for field in ("text", "label"))
        runs = [study.outputs(r, data, "olid", texts) > 0 for r in study.recipes(preset, chosen.changes)]
        for column, judge in enumerate(_JUDGES[: runs[0].shape[1]]):
            flags = [outputs[:, column] for outputs in runs]
            own = [
                precision_recall_fscore_support(truth, f, average="binary", zero_division=0)[:3]
                for f in flags
            ]
            weighted = [f1_score(truth, given, average="weighted") for given in flags]
            rows.append([name, judge, *(summary(values, 3) for values in (*np.transpose(own), weighted))])
            findings.mark(name, judge, weighted)
    findings.sections += [
        table(["Test", "Judge", "Precision", "Recall", "F1", "Weighted F1"], rows),
        f"Precision, recall and F1 are those of the offensive class. The paper has F1 {figure:g} on AMiCA.",
        *notes,
    ]
    return findings
