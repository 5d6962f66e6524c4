"""Which threads become incidents, where people have labelled them or where nearly all are harmless."""

from collections import Counter

from detectors.learning.figures import agreement, disagreement, measure, table
from detectors.research.evaluation.bench import Bench
from detectors.research.evaluation.sections import Section, per_class
from detectors.scan import scan
from upstander.core.policy import Kind


def sccd_threads(bench: Bench) -> Section:
    scored = bench.scored("zh/sccd")
    labels = {row["thread_id"]: row["thread_label"] == 1 for row, _ in scored if "thread_label" in row}
    opened = {thread for found in scan((p for _, p in scored), bench.builder) for thread in found.thread_ids}
    truth, given = list(labels.values()), [thread in opened for thread in labels]
    return Section(
        [
            measure(
                "SCCD threads rightly opened (as any kind) or left", agreement, truth, given, at_least=0.88
            )
        ],
        {"SCCD threads": per_class(truth, given, {True: "bullying", False: "not"})},
    )


def ordinary(bench: Bench) -> Section:
    posts = [post for _, post in bench.scored("zh/ordinary")]
    incidents = list(scan(posts, bench.builder))
    grave = [found for found in incidents if Kind.BULLYING in found.kinds or found.severity == "critical"]
    opened, threads = (
        {thread for found in grave for thread in found.thread_ids},
        [post.thread_id for post in posts],
    )
    given, flags = (
        [thread in opened for thread in dict.fromkeys(threads)],
        [bool(post.flagged) for post in posts],
    )
    referred = ["+" in (post.model or "") for post in posts]
    sorts = Counter((", ".join(found.kinds), found.severity) for found in incidents)
    return Section(
        [
            measure(
                "News threads opened as bullying or critical",
                disagreement,
                [False] * len(given),
                given,
                at_most=0.034,
            ),
            measure("News posts flagged", disagreement, [False] * len(flags), flags, threads),
            measure(
                "News posts sent to the second stage", disagreement, [False] * len(flags), referred, threads
            ),
        ],
        {
            "Incidents in news threads": table(
                ["Kinds", "Severity", "Incidents"], [(*s, n) for s, n in sorts.most_common()]
            )
        },
    )
