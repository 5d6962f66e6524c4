"""Which threads become incidents, deciding as their posts arrive."""

from collections import Counter

from detectors.research.evaluation.bench import Bench, Scored
from detectors.research.evaluation.figures import Findings, agreement, disagreement, measure, per_class, table
from detectors.scan import scan


def sccd_threads(bench: Bench) -> Findings:
    scored = bench.test_split("zh/sccd")
    labels = {row["thread_id"]: row["thread_label"] == 1 for row, _ in scored if "thread_label" in row}
    opened, reasons = _opened(scored)
    truth, given = list(labels.values()), [thread in opened for thread in labels]
    return Findings(
        [measure("SCCD threads right", agreement, truth, given, at_least=0.92)],
        {"SCCD threads": per_class(truth, given, {True: "bullying", False: "not"}) + f"\n\n{reasons}"},
    )


def ordinary(bench: Bench) -> Findings:
    scored = bench.test_split("zh/ordinary")
    opened, reasons = _opened(scored)
    given = [thread in opened for thread in dict.fromkeys(post.thread_id for _, post in scored)]
    flags = [bool(post.flagged) for _, post in scored]
    threads = [post.thread_id for _, post in scored]
    return Findings(
        [
            measure("Ordinary threads opened", disagreement, [False] * len(given), given, at_most=0.034),
            measure("Ordinary posts flagged", disagreement, [False] * len(flags), flags, threads),
        ],
        {"Ordinary threads": reasons},
    )


def _opened(scored: Scored) -> tuple[set[str], str]:
    episodes = [episode for episode, _ in scan(post for _, post in scored)]
    reasons = Counter(reason for episode in episodes for reason in episode.reasons)
    return {thread for e in episodes for thread in e.threads}, table(
        ["Reason", "Incidents"], reasons.most_common()
    )
