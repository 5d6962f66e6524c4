"""A worker whose models are replaced by a fixed wait, so that two cores can run many workers."""

import threading
import time
from collections.abc import Sequence

from benchmarks.speed.traffic import INCIDENT_MAKER
from detectors.detector import Detector
from upstander.cli.main import main
from upstander.core.post import Post, Verdict

SECONDS_A_POST = 0.005

if __name__ == "__main__":
    harmless, threat = Detector().score_texts(["今天天气真好", INCIDENT_MAKER])
    one_model = threading.Lock()

    def wait(_: Detector, posts: Sequence[Post], **__: object) -> list[Verdict]:
        with one_model:
            time.sleep(SECONDS_A_POST * len(posts))
        return [threat if post.text == INCIDENT_MAKER else harmless for post in posts]

    Detector.judge = wait
    main()
