"""What a corpus row teaches the aim outputs."""

import pytest

from detectors.research.training.labels import labels_of
from upstander.core.signals import AIMS


@pytest.mark.parametrize(
    ("row", "aims"),
    [
        ({"hostility": 2, "aim": "figure"}, [0, 0, 1, 0]),
        ({"hostility": 2, "aim": "figure", "about": "nobody"}, [0, 0, 1, 0]),
        ({"hostility": 0, "about": "private"}, [0, 1, 0, 0]),
        ({"hostility": 0, "about": "nobody"}, [0, 0, 0, 0]),
        ({"hostility": 0, "about": "Keen gardener"}, [None] * 4),
        ({"hostility": 0, "about": None}, [None] * 4),
        ({"hostility": 0, "aim": "you"}, [None] * 4),
    ],
)
def test_an_aim_comes_from_an_attack_or_from_whom_an_opening_is_about(row, aims):
    assert [labels_of(row).get(signal) for signal in AIMS] == aims
