"""The detector's networks on a GPU against the paper's: python -m benchmarks.gpu

It needs only torch and transformers, and downloads nothing.
"""

import argparse
import logging
from random import Random

import torch

from benchmarks import networks
from detectors.engines.cuda import checked_engine

TARGET = 5.0
_STREAM_BATCH = 1000


def invented_rows(count: int) -> list[list[int]]:
    """About as long as Weibo comments: 17 tokens at the median, 23 on average."""
    random = Random(0)
    lengths = (min(networks.WINDOW, 2 + round(random.lognormvariate(2.7, 0.85))) for _ in range(count))
    return [random.choices(range(1, networks.VOCABULARY), k=length) for length in lengths]


def compare(posts: int, device: torch.device) -> tuple[float, float]:
    """Posts a second through the paper's network, and through both of ours with every post sent to both."""
    rows = invented_rows(posts)
    engines = []
    for network in (networks.compact().to(device), networks.base().to(device)):
        engines.append(checked_engine(network, networks.WINDOW, rows[:64]))

    def score() -> None:
        for start in range(0, posts, _STREAM_BATCH):
            for engine in engines:
                engine(rows[start : start + _STREAM_BATCH])

    score()  # records each shape's graph
    return networks.paper_rate(rows, device), networks.rate(score, posts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=16_000)
    parser.add_argument("--device", type=torch.device, default="cuda")
    options = parser.parse_args()
    if options.device.type == "cuda" and not torch.cuda.is_available():
        parser.exit(1, "PyTorch finds no CUDA device.\n")
    logging.basicConfig(format="%(message)s")
    paper, ours = compare(options.posts, options.device)
    print(torch.cuda.get_device_name(options.device) if options.device.type == "cuda" else "CPU")
    print(f"Paper's network, plain fp32     {paper:10,.0f} posts/s")
    print(
        f"Both stages on every post       {ours:10,.0f} posts/s  {ours / paper:.1f} x (target {TARGET:.0f} x)"
    )


if __name__ == "__main__":
    main()
