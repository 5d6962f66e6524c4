"""Speed, as ratios within one run: python -m benchmarks.speed POSTS.jsonl"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from detectors.detector import Detector
from detectors.reporter import Reporter
from detectors.scan import scan
from upstander.feeds.feed import Feed
from upstander.post import ScoredPost
from upstander.settings import Settings

SAMPLE = 1000


def rate(work: Callable[[], object], posts: int) -> float:
    start = time.perf_counter()
    work()
    return posts / (time.perf_counter() - start)


def one_thread(sample: list[ScoredPost], size: int) -> list[ScoredPost]:
    """The sample over and over, as one thread that a threat has made an incident."""
    root = replace(
        sample[0], id="root", thread_id="root", parent_id=None, score=1.0, flagged=True, threat=True
    )
    common = {"thread_id": "root", "parent_id": "root", "created_at": root.created_at}
    return [
        root,
        *(replace(sample[i % len(sample)], id=str(i), author_id=str(i), **common) for i in range(size)),
    ]


def main() -> None:
    posts = list(islice(Feed(sys.argv[1:], print), SAMPLE))
    both, compact = Detector(Settings()), Detector(Settings(compact_only=True))
    for detector in (both, compact):
        detector.check()
        detector.judge(posts[:50])
    chinese = both.stages("zh").second
    assert chinese is not None

    print("Scoring, posts a second")
    base = rate(lambda: chinese.logits([post.text for post in posts]), len(posts))
    print(f"  zh-base on every post  {base:8.0f}")
    for name, detector in (("two stages", both), ("compact only", compact)):
        speed = rate(lambda detector=detector: detector.judge(posts), len(posts))
        print(f"  {name:<22} {speed:8.0f}  {speed / base:.1f}x")

    print("Incident rules and one pass of roles, posts a second")
    sample, reporter = list(compact.score(posts, "Scoring")), Reporter(Settings())
    reporter.report(*next(scan(one_thread(sample, SAMPLE))))
    speeds = []
    for size in (1000, 100_000):
        thread = one_thread(sample, size)
        speeds.append(rate(lambda thread=thread: [reporter.report(*found) for found in scan(thread)], size))
        print(f"  thread of {size:<12,} {speeds[-1]:8.0f}  {speeds[-1] / speeds[0]:.2f}x")


if __name__ == "__main__":
    main()
