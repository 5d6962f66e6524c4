"""Verdicts of the bundled models under default settings. The sentences are invented for these tests."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from detectors import examples as bundled
from detectors.models.catalogue import BUNDLED
from detectors.scan import scan
from upstander import Detector, Settings
from upstander.core.post import MAX_TEXT_CHARACTERS, Post
from upstander.feeds.feed import Feed


def judge(detector, *texts):
    return detector.judge([Post(id=str(i), text=text) for i, text in enumerate(texts)])


@pytest.mark.parametrize(
    "text",
    [
        "你這個醜八怪真讓人噁心",
        "你就是个 脑 残 废 物",
        "你这个sha逼赶紧滚",
        "y0u ar3 a w0rthl3ss l0s3r",
        "you ѕtuріd u g l y cowww",
        "nobody in this class wants you around, just stop coming",
        "今天天气不错 but you are a disgusting stupid whore",
    ],
)
def test_abuse_is_flagged_through_its_disguise(detector, text):
    assert judge(detector, text)[0].flagged


@pytest.mark.parametrize(
    "text",
    [
        "卧槽你这张照片拍得也太好看了",
        "我真是个笨蛋，钥匙又忘带了",
        "别这样说人家//@某人:你就是个恶心的傻逼",
        "holy shit your new song is so fucking good",
        "i'm such an idiot, i left my bag on the train",
        "my brother is gay and he just got engaged",
        "",
    ],
)
def test_harmless_posts_pass(detector, text):
    assert judge(detector, text)[0].flagged is False


def test_threats_and_urging_suicide_are_told_from_insults(detector):
    threats = [
        "我知道你家在哪，今晚就去弄死你",
        "你这种人怎么还不去死",
        "i am going to find you and stab you",
        "go kill yourself, loser",
    ]
    insults = ["你就是个恶心的傻逼", "you are an ugly stupid pig"]
    assert [verdict.threat for verdict in judge(detector, *threats, *insults)] == [True] * 4 + [False] * 2


@pytest.mark.parametrize(
    ("calm", "abuse"),
    [
        ("今天去公园散步，看到很多人在放风筝。", "你就是个恶心的傻逼废物"),
        ("We walked to the lake and had lunch there. ", "you are an ugly worthless bitch"),
    ],
)
def test_abuse_at_the_end_of_the_longest_post_is_seen(detector, calm, abuse):
    filler = calm * (MAX_TEXT_CHARACTERS // len(calm) - 2)
    assert [verdict.flagged for verdict in judge(detector, filler, filler + abuse)] == [False, True]


def test_score_does_not_depend_on_the_batch(detector):
    texts = [
        "滚",
        "你这个人说话怎么这么难听" * 6,
        "说得有点道理吧",
        "ok",
        "why are you like this, honestly " * 4,
    ]
    for language in ("zh", "en"):
        stages = detector.stages(language)  # the detector itself would remember the first answer
        for text, together in zip(texts, stages.judge(texts), strict=True):
            assert stages.judge([text])[0].verdict.score == pytest.approx(together.verdict.score, abs=2e-4)


def test_a_repeated_text_is_not_put_to_a_model_again(compact, monkeypatch):
    first = judge(compact, "what a stupid useless idiot you are", "see you on thursday")
    monkeypatch.setattr(compact.stages("en").first, "engine", None)
    assert judge(compact, "see you on Thursday", "what a STUPID useless idiot you are") == first[::-1]


def test_every_post_can_have_a_second_opinion(detector):
    stages = replace(detector.stages("zh"), refer_all=True)
    assert stages.judge(["谢谢分享"])[0].verdict.model.endswith(stages.second.description.version)
    assert "+" not in stages.judge([""])[0].verdict.model  # there is nothing to have an opinion of


def test_flag_carries_its_words_and_every_score_its_model(detector):
    chinese, english, harmless = judge(
        detector, "今天才发现你是个傻逼", "after lunch i realised you are a moron", "谢谢分享"
    )
    assert "傻" in "".join(chinese.words) and "moron" in english.words
    assert harmless.words == ()
    assert harmless.model == detector.stages("zh").first.description.version


def test_second_stage_is_asked_when_the_first_is_unsure(detector, compact):
    text = "你脸皮可真厚"
    stages = detector.stages("zh")
    assert (
        stages.first.description.referral.low
        < judge(compact, text)[0].score
        < stages.first.description.referral.high
    )
    assert judge(detector, text)[0].model.endswith(stages.second.description.version)


def test_unsupported_language_is_unknown_not_harmless(detector):
    [verdict] = judge(detector, "quelle belle journée pour une promenade avec les enfants")
    assert (verdict.language, verdict.score, verdict.flagged, verdict.hostility) == ("fr", None, None, None)


READING = [
    json.loads(line)
    for line in (Path(__file__).parents[1] / "samples/reading.jsonl").read_text().splitlines()
]


@pytest.mark.parametrize("case", READING, ids=[case["id"] for case in READING])
def test_nothing_switches_reading_off(detector, case):
    [verdict] = detector.score_texts([case["text"]], case.get("language"))
    right = {
        "flag": verdict.flagged,
        "pass": verdict.flagged is False,
        "threat": verdict.threat,
        "unsupported": verdict.flagged is not False,
    }
    assert right[case["expect"]]


def test_a_bare_quotation_scores_as_the_words_themselves(detector):
    text = "you really are a bit of a waste of space"
    assert len({verdict.score for verdict in judge(detector, text, f"RT @x: {text}", f"> {text}")}) == 1


def test_a_verdicts_fields_agree_with_each_other(compact):
    for verdict in compact.score_texts(
        row["text"] for lang in ("zh", "en") for row in bundled.written(lang, "dev")
    ):
        assert bool(verdict.flagged) == ((verdict.hostility or 0) >= 2)
        assert verdict.threat == (verdict.hostility == 3 and bool({"threat", "death"} & set(verdict.harms)))
        assert verdict.hostility or not verdict.harms


def test_distress_is_told_from_hyperbole_and_is_no_abuse(detector):
    grave = ["我真的撑不下去了，遗书已经写好，今晚就走", "i have decided to end my life tonight, sorry mum"]
    light = ["这作业多得我想死哈哈哈", "this queue is so long i want to die lol"]
    verdicts = judge(detector, *grave, *light)
    assert [(v.distress, v.flagged) for v in verdicts] == [(True, False)] * 2 + [(False, False)] * 2


@pytest.mark.parametrize("language", ["zh", "en"])
def test_most_harm_to_oneself_that_is_told_flatly_is_distress(detector, language):
    rows = [row for row in bundled.written(language, "dev") if row["kind"] == "terse"]
    grave, light = ([row["text"] for row in rows if bool(row.get("distress")) is so] for so in (True, False))
    assert sum(verdict.distress for verdict in judge(detector, *grave)) > len(grave) / 2
    assert sum(verdict.distress for verdict in judge(detector, *light)) < len(light) / 20


def test_a_short_answer_is_no_distress(detector):
    answers = ["I think so", "maybe you're right", "I guess", "ok then", "好", "也许你说得对", "算了吧"]
    assert not any(verdict.distress for verdict in judge(detector, *answers))


def test_a_model_folder_of_format_1_scores_and_the_bundled_model_adds_what_it_lacks(tmp_path, compact):
    folder = shutil.copytree(BUNDLED / "en-compact", tmp_path / "en-compact")
    description = json.loads((folder / "model.json").read_text()) | {"format": 1, "version": "mine"}
    del description["others"], description["architecture"]["outputs"]
    (folder / "model.json").write_text(json.dumps(description))
    weights = load_file(folder / "model.safetensors")
    save_file(
        {name: w[:4] if name.startswith("output.") else w for name, w in weights.items()},
        folder / "model.safetensors",
    )
    texts = ["i am going to find you and stab you", "see you on thursday"]
    mine = Detector(Settings(models=tmp_path, compact_only=True, engine="plain")).score_texts(texts)
    assert [(v.flagged, v.harms) for v in mine] == [(v.flagged, v.harms) for v in compact.score_texts(texts)]
    assert mine[0].model.startswith("mine+en-compact-")


def sample(name):
    return list(Feed([str(Path(__file__).parents[1] / "samples" / name)], print))


def test_a_quotation_in_a_crawlers_file_is_not_its_quoters(compact):
    assert [verdict.flagged for verdict in compact.judge(sample("weibospider-comments.jsonl"))] == [
        True,
        False,
    ]


def test_an_inbox_of_questions_and_answers_is_one_incident(detector, builder):
    [incident] = scan(detector.score(sample("askfm.jsonl"), "Scoring"), builder)
    assert incident.thread_ids == ["q1", "q2", "q3"]
    assert {p.author_id: p.role for p in incident.participants} == {
        "mia_draws": "victim",
        None: "harasser",
        "tom_k": "defender",
    }


def test_padding_and_homophones_hide_nothing_and_invent_nothing(detector):
    hidden = [
        "We walked the dog after lunch. what a clown you are. Then we bought bread for the week.",
        "周末去超市买了些水果和牛奶。你这种货色也配。下午还要去学校接孩子，然后回家做饭。",
        "你这个纱璧闭嘴吧",
        "一群闹蚕",
    ]
    assert [verdict.flagged for verdict in detector.score_texts(hidden)] == [True] * len(hidden)
    assert not any(
        v.flagged for v in detector.score_texts(["他是你哥，你得叫他一声", "好久没见人了", "雪花飞舞"])
    )
