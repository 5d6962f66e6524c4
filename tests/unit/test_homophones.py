from random import Random

import numpy as np
import pytest

from detectors.models.catalogue import BUNDLED, HOMOPHONES
from detectors.models.homophones import TABLES_FILE, Homophones
from detectors.research.training.homophones import count_tables
from upstander.core.errors import UpstanderError

restore_homophones = Homophones(BUNDLED / HOMOPHONES).restore


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("你这个纱璧", "你这个傻逼"),
        ("真是nao残", "真是脑残"),
        ("傻b一个", "傻逼一个"),
        ("这个人氵查真不要月佥", "这个人渣真不要脸"),
        ("这种人zhishang真低", "这种人智商真低"),
        ("男女未婚", None),
        ("没脸见人", None),
        ("转发by他", None),
        ("我在用app看nba", None),
        ("你的ip在哪里", None),
        ("你就是个e人", None),
        ("你妈用的是oppo吗", None),
        ("你是entp还是infj", None),
        ("我不用tiktok", None),
        ("", None),
    ],
)
def test_a_text_is_restored_only_where_that_makes_likelier_chinese(written, meant):
    assert [restored.text for restored in restore_homophones([written])] == ([meant] if meant else [])


def test_a_reading_that_is_barely_likelier_counts_for_little():
    garbled, plausible = restore_homophones(["你这个纱璧闭嘴吧", "这柜子是多余的"])
    assert plausible.confidence < 0.5 and garbled.confidence == 1


def test_a_text_is_restored_alike_in_any_batch():
    random = Random(1)
    pieces = [*"你这个沙壁闹蚕件人,。 \n\ue000\ud800😂1", "nao", "b", "hello", "氵查", "女马"]
    texts = ["".join(random.choices(pieces, k=random.randrange(30))) for _ in range(1500)]
    together = {place: rest for place, *rest in restore_homophones(texts)}
    assert len(together) > 1000
    for place in range(0, len(texts), 5):
        alone = [rest for _, *rest in restore_homophones([texts[place]])]
        assert alone == ([together[place]] if place in together else [])


def test_tables_restore_the_words_that_they_were_counted_from(tmp_path):
    np.savez(tmp_path / TABLES_FILE, **vars(count_tables(["今天下雨"] * 50, ["你这灰豆"] * 50)))
    assert [restored.text for restored in Homophones(tmp_path).restore(["你这huidou", "今天下雨"])] == [
        "你这灰豆"
    ]


@pytest.mark.parametrize("content", [None, b"", b"PK\x03\x04", b"words"])
def test_damaged_tables_are_named(tmp_path, content):
    if content is not None:
        (tmp_path / TABLES_FILE).write_bytes(content)
    with pytest.raises(UpstanderError, match=r"tables\.npz is missing or damaged"):
        Homophones(tmp_path)
