"""A platform's own sensitivity, kinds and terms."""

from itertools import product

import pytest

from tests.support.feeds import INSULTS
from upstander.core.community import MARGINS, Community, Term
from upstander.core.post import Post

RULES = Community(
    terms=(
        Term(text="vintle"),
        Term(text="灰豆", harm="identity"),
        Term(text="pay a visit", harm="threat"),
        Term(text="plonkit"),
        Term(text="noton"),
        Term(text="紫瓜"),
    ),
    harmless_terms=("bitch", "傻逼", "灰豆腐"),
)


def judged(detector, text, platform="forum"):
    return detector.judge([Post(id="p", text=text, platform=platform)], communities={"forum": RULES})[0]


def change(admin, platform="default", **settings):
    return admin.ok("PATCH", f"/v1/community?platform={platform}", **settings)


@pytest.mark.parametrize(
    "spelling",
    [
        "vintle",
        "VINTLES",
        "v i n t l e",
        "v.i.n.t.l.e",
        "ｖｉｎｔｌｅ",
        "vіntlе",
        "vin\u200btle",
        "v1ntl3",
        "viiiintle",
    ],
)
def test_an_english_term_counts_in_disguise_and_only_on_its_platform(compact, spelling):
    text = f"my new teacher is a {spelling} from the north"
    verdict = judged(compact, text)
    assert (verdict.flagged, verdict.hostility, verdict.terms) == (True, 2, ("vintle",))
    assert not judged(compact, text, "elsewhere").flagged


@pytest.mark.parametrize("spelling", ["灰豆", "灰 豆", "灰.豆", "灰\u200b豆", "灰*豆"])
def test_a_chinese_term_counts_in_disguise_with_its_harm(compact, spelling):
    verdict = judged(compact, f"新来的老师是{spelling}")
    assert verdict.flagged and "identity" in verdict.harms and verdict.terms == ("灰豆",)


@pytest.mark.parametrize(
    "text",
    ["vintle", "mon nouveau professeur est un vintle du nord", "新来的老师是vintle", "he is a 灰豆 i think"],
)
def test_a_term_counts_whatever_language_is_around_it(compact, text):
    assert judged(compact, text).flagged


@pytest.mark.parametrize("text", ["we will pay a visit on friday", "please stop or we will pay a visit"])
def test_a_threatening_term_is_severe(compact, text):
    verdict = judged(compact, text)
    assert (verdict.hostility, verdict.threat) == (3, True)


@pytest.mark.parametrize(
    "text",
    [
        "just plonk it on the table",
        "I am not on the list",
        "I am nooot *on* it",
        "there are no tons left",
        "葡萄很紫 瓜很甜",
        "葡萄很紫；瓜很甜",
        "葡萄很紫\n瓜很甜",
    ],
)
def test_a_term_is_not_made_of_separate_words(compact, text):
    assert not judged(compact, text).terms


@pytest.mark.parametrize(
    ("term", "texts"),
    [
        (
            "plonkit",
            ["a p l o n k i t joined", "the pl0nk1ts are here", "#plonkit", "plonk-it", "你就是plonkit吧"],
        ),
        ("noton", ["he is a noton", "he is a n o t o n", "look at these notons"]),
        ("紫瓜", ["今天来了个紫*瓜啊", "你这个紫 瓜真烦", "他是 紫 瓜 啊", "葡萄很紫 瓜很甜，你是紫瓜"]),
        ("vintle", ["leave her alone you vintle", 'you are a "vintle"', "please stop talking, you vintle"]),
    ],
)
def test_a_term_still_counts_when_it_is_meant(compact, term, texts):
    assert [text for text in texts if judged(compact, text).terms != (term,)] == []


def test_a_term_that_looks_like_a_mistyped_word_does_not_flag_that_word(compact):
    texts = ["you are a forg", "look at these forgs", "i saw a frog in the pond", "the frogs are back"]
    posts = [Post(id="p", text=text, platform="forum") for text in texts]
    verdicts = compact.judge(posts, communities={"forum": Community(terms=(Term(text="forg"),))})
    assert [verdict.terms for verdict in verdicts] == [("forg",), ("forg",), (), ()]


def test_a_repeated_term_is_kept_once_with_its_gravest_harm():
    terms = [Term(text="foozle"), Term(text="Foozle", harm="threat"), Term(text="FOOZLE", harm="identity")]
    community = Community(terms=terms, harmless_terms=["noob", "Noob ", "camper"])
    assert (community.terms, community.harmless_terms) == ((terms[1],), ("noob", "camper"))


@pytest.mark.parametrize(
    "text",
    [
        "the vintlemere bus is late today",
        "we visit the vineyard at 5",
        "今天中午吃灰豆腐",
        'he called me "a vintle" and it really hurt, please can a moderator help',
        "he called me a vintle, please make him stop",
        "请不要再叫别人灰豆了",
        "he called me a 灰豆, please make him stop",
    ],
)
def test_a_term_does_not_count_inside_another_word_or_in_a_report(compact, text):
    assert not judged(compact, text).flagged


@pytest.mark.parametrize(
    ("alone", "with_more"),
    [("she is a b1tch", "bitch i will find you and kill you"), ("你这个傻逼", "傻逼，你这个脑残废物去死吧")],
)
def test_a_harmless_term_excuses_nothing_else(compact, alone, with_more):
    assert judged(compact, alone, "elsewhere").flagged
    verdict = judged(compact, alone)
    assert not verdict.flagged and verdict.terms
    assert judged(compact, with_more).flagged


def test_settings_are_changed_in_part_by_admins_and_audited_without_their_terms(console):
    admin, mod = console.user("lead", "admin"), console.user()
    change(admin, terms=[{"text": " vintle ", "harm": "identity"}])
    settings = change(admin, sensitivity="high")["settings"]
    assert (settings["sensitivity"], settings["terms"]) == ("high", [{"text": "vintle", "harm": "identity"}])
    assert mod.ok("GET", "/v1/community", platform="other")["settings"] == Community().model_dump(mode="json")

    path = "/v1/community?platform=default"
    assert mod.call("PATCH", path, sensitivity="low").status_code == 403
    for bad in ({"harmless_terms": ["VINTLE"]}, {"terms": [{"text": "!!!"}]}, {"sensitivity": "max"}):
        assert admin.call("PATCH", path, **bad).status_code in (400, 422), bad
    assert mod.ok("GET", "/v1/community", platform="default")["settings"] == settings
    log = console.sql("SELECT audit_log::text FROM audit_log WHERE action = 'community.changed'")
    assert len(log) == 2 and "vintle" not in str(log)


def test_each_sensitivity_opens_as_many_as_it_promised(console):
    def a_week(platform):
        aims = ("addressee", "private", "figure", "group")
        for n, (size, score, aim) in enumerate(product((2, 3), (0.42, 0.6, 0.95), aims)):
            name = f"{platform}-{n}"
            console.script.say(f"{name}-host", thread=name, id=name, platform=platform, text="my video")
            console.script.crowd(size, score, thread=name, parent_id=name, platform=platform, aim=aim)
        console.deliver()

    admin = console.user("lead", "admin")
    a_week("default")
    promised = admin.ok("GET", "/v1/community", platform="default")["weekly_incidents"]
    assert promised["low"] < promised["normal"] < promised["high"] < promised["highest"]
    for level in MARGINS:
        change(admin, level, sensitivity=level)
        a_week(level)
        assert len(admin.found(platform=level)) == promised[level], level
        assert admin.ok("GET", "/v1/community", platform=level)["weekly_incidents"] == promised
    change(admin, "default", opening_kinds=["welfare"])
    assert not any(admin.ok("GET", "/v1/community", platform="default")["weekly_incidents"].values())


def test_a_platform_chooses_which_kinds_open_and_which_alert(console):
    admin = console.user("lead", "admin")
    change(admin, opening_kinds=["bullying", "outrage"], alerting_kinds=["outrage"])
    console.pile_on("pile")
    console.script.quarrel("row")
    console.script.outrage("news")
    assert [alert.incident.thread_ids for alert in console.deliver()] == [["news"]]
    opened = console.sql("SELECT thread_ids[1] FROM incidents WHERE severity IS NOT NULL")
    assert sorted(opened) == [("news",), ("pile",)]


def test_the_overview_shows_how_often_moderators_agreed(console):
    names = ("right", "also", "corrected", "wrong")
    for name in names:
        console.pile_on(name, victim=f"{name}-victim", text=INSULTS[1])
    console.deliver()
    mod = console.user()
    assert mod.ok("GET", "/v1/overview")["total"]["agreement"] is None
    mod.act(console.incident_in("corrected"), "flag-corrections", post_id="p16", abusive=False)
    for name in names:
        mod.decide(console.incident_in(name), "dismissed" if name == "wrong" else "confirmed")
    overview = mod.ok("GET", "/v1/overview")
    assert overview["total"]["agreement"] == 0.5
    assert [period["agreement"] for period in overview["periods"] if period["decisions"]] == [0.5]
