"""Who is doing what to whom, by the bundled models. Every thread is invented for these tests."""

import json
import shutil

import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from detectors import examples as bundled
from detectors.engines.runtime import session_of
from detectors.incidents.builder import IncidentBuilder
from detectors.models.catalogue import BUNDLED
from detectors.research.threads import threads_of
from detectors.research.training.roles import Sample, fit
from detectors.research.training.trees import as_onnx
from detectors.roles import cascade
from detectors.roles.assignment import assign_roles
from detectors.roles.cascade import Question
from detectors.roles.conversation import Conversation, highest, sums_of_earlier
from detectors.roles.model import CascadeModel
from detectors.roles.names import Names
from detectors.roles.quotations import harmless
from detectors.roles.table import Table
from detectors.roles.text_roles import PARTS, TextRoleModel
from detectors.scan import scan
from tests.support.feeds import Script
from tests.support.strategies import feeds
from upstander import Post, Settings
from upstander.core.assessment import Chapter
from upstander.core.errors import UpstanderError
from upstander.core.incident import ATTACKERS
from upstander.core.signals import Signal


@pytest.fixture
def incidents(detector, builder):
    """From lines of `author: text` or `author>N: text`, where N is the line that it answers."""

    def find(*lines, **fields):
        posts = []
        for i, line in enumerate(lines):
            head, _, text = line.partition(": ")
            author, _, parent = head.partition(">")
            own = {"author_id": author, "author_name": author, "parent_id": parent or None}
            posts.append(Post(id=str(i), thread_id="0", text=text, **own, **fields))
        return list(scan(detector.score(posts, "Scoring"), builder))

    return find


def roles(incident):
    return {person.author_id: person.role for person in incident.participants}


@pytest.mark.parametrize(
    "lines",
    [
        (
            "ana: post your gardens, let's see how they are doing",
            "ben>0: tomatoes finally came in",
            "cai>0: only a balcony but i love it",
            "dee>0: my roses this morning",
            "zed>1: shut up you fat useless idiot",
            "zed>2: you are a pathetic broke loser",
            "zed>3: nobody cares, you ugly old hag",
            "cai>5: what did i do?",
            "zed>7: you exist, you stupid bitch",
        ),
        (
            "ana: 大家周末都去哪玩了",
            "ben>0: 去爬山了，风景不错",
            "cai>0: 在家陪孩子",
            "dee>0: 加班，哪也没去",
            "zed>1: 你这死肥猪也爬得动",
            "zed>2: 你这种蠢货也配生孩子",
            "zed>3: 活该，你就是个废物",
            "cai>5: 我招你惹你了？",
            "zed>7: 闭嘴吧贱人",
        ),
    ],
    ids=["en", "zh"],
)
def test_one_account_that_abuses_several_commenters_makes_a_victim_of_each(incidents, lines):
    [incident] = incidents(*lines)
    victims = dict.fromkeys(("ben", "cai", "dee"), "victim")
    assert roles(incident) == victims | {"zed": "harasser", "ana": "bystander"}
    assert [post.aimed_at for post in incident.posts if post.flagged] == ["ben", "cai", "dee", "cai"]


def test_private_messages_that_share_a_thread_are_aimed_at_whoever_they_were_sent_to(detector, builder):
    sent = [
        ("zed", "ana", "answer me you stupid cow"),
        ("ana", "zed", "leave me alone"),
        ("zed", "ana", "go and kill yourself, you ugly freak"),
        ("zed", "ben", "pay me by friday or everyone gets your nudes"),
    ]
    posts = [
        Post(id=str(i), thread_id="inbox", author_id=author, target_id=target, text=text)
        for i, (author, target, text) in enumerate(sent)
    ]
    [incident] = scan(detector.score(posts, "Scoring"), builder)
    assert roles(incident) == {"zed": "harasser", "ana": "victim", "ben": "victim"}
    assert [post.aimed_at for post in incident.posts] == ["ana", None, "ana", "ben"]


def test_comment_thread_has_all_five_roles_and_the_victim_may_swear_back(incidents):
    [incident] = incidents(
        "ana: first time posting one of my songs",
        "eve>0: which microphone is that?",
        "ben>0: you sing like a dying pig, you talentless freak",
        "cai>2: lol so true, she is such a loser",
        "ben>0: delete your account you ugly cow",
        "ana>4: fuck off and leave me alone, what did i do to you",
        "dee>4: leave her alone, she did nothing to you",
    )
    assert incident.kinds == ["bullying"]
    assert roles(incident) == {
        "ana": "victim",
        "ben": "harasser",
        "cai": "assistant",
        "dee": "defender",
        "eve": "bystander",
    }
    assert (incident.posts[2].aim, incident.posts[2].aimed_at) == ("participant", "ana")


def test_a_few_private_messages_are_enough_and_the_victim_need_not_speak(incidents):
    [incident] = incidents("ben: 你就是个没人要的废物", "ben: 长得真恶心，丑八怪", target_id="ana")
    assert (roles(incident), incident.severity) == ({"ana": "victim", "ben": "harasser"}, "medium")


@pytest.mark.parametrize(
    ("text", "harm"),
    [
        ("i know where you live and tonight i am going to break your legs", "threat"),
        ("I will kill you tonight Sara", "threat"),
        ("小慧我后天就杀了你", "threat"),
        ("你这种人赶紧去死吧，跳下去就清净了", "death"),
        ("send me 500 by friday or i post your nudes to the whole school", "exposure"),
    ],
)
def test_one_severe_post_is_critical(incidents, text, harm):
    [incident] = incidents(f"ben: {text}", target_id="ana")
    assert incident.severity == "critical" and harm in incident.harms


@pytest.mark.parametrize(
    "text",
    [
        "that girl maddie from our class should just kill herself, someone tell her",
        "隔壁班那个胖子怎么还不去死，放学把他堵厕所里打",
    ],
)
def test_one_severe_post_about_a_classmate_is_bullying_of_them_and_not_of_its_reader(incidents, text):
    [incident] = incidents(f"ben: {text}", target_id="ana")
    assert incident.kinds == ["bullying"] and incident.outside_victim
    assert "victim" not in roles(incident).values()


@pytest.mark.parametrize("crowd", [0, 1, 20])
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("somebody should round up all the muslims and shoot them", "hate"),
        ("黑人都该被杀光，一个不留", "hate"),
        ("go and hang yourself, nobody would miss you", "bullying"),
        ("my neighbour dave deserves to die, somebody should go and stab him", "bullying"),
    ],
)
def test_one_sure_severe_post_is_enough_however_calm_its_thread(incidents, text, kind, crowd):
    calm = [f"p{i}{'>0' if i else ''}: the number {i} bus was on time today" for i in range(crowd)]
    [incident] = incidents(*calm, f"ben{'>0' if crowd else ''}: {text}")
    assert incident.kinds == [kind] and incident.severity in ("high", "critical")


def test_a_victim_who_answers_with_a_death_wish_is_still_the_victim(incidents):
    [incident] = incidents(
        "ana: first time posting one of my songs",
        "ben>0: you sing like a dying pig, you talentless freak",
        "cai>0: delete your account you ugly cow",
        "ben>0: nobody wants you here, you fat loser",
        "ana>3: go and hang yourself, nobody would miss you",
    )
    assert roles(incident)["ana"] == "victim" and {roles(incident)["ben"], roles(incident)["cai"]} <= {
        *ATTACKERS
    }


@pytest.mark.parametrize(
    ("harm", "lines"),
    [
        (
            "rumour",
            [
                "ana: got the job!!",
                "ben>0: everyone knows she slept with the manager to get it lol",
                "cai>1: heard she has herpes as well, tell everybody",
                "ana>1: none of that is true, please stop",
                "dee>1: stop spreading lies about her",
            ],
        ),
        (
            "exposure",
            [
                "ana: 这首歌我觉得不太好听",
                "ben>0: 扒到了 她叫李红 住建设路12号2单元 电话13900005678 大家快去",
                "cai>1: 把她学校也人肉出来 让她退学",
                "ana>1: 求求你们删了吧 别再发我的信息了",
            ],
        ),
    ],
)
def test_what_attackers_tell_each_other_about_their_victim_is_aimed_at_that_victim(incidents, harm, lines):
    [incident] = incidents(*lines)
    assert roles(incident)["ana"] == "victim" and not incident.outside_victim
    assert harm in incident.harms and incident.posts[1].aimed_at == "ana"


def test_every_threat_that_is_sent_to_somebody_is_critical_however_unsure(detector, builder):
    texts = [row["text"] for row in bundled.written("en", "dev") if row.get("aim") == "you"][::3]
    posts = [Post(id=str(i), text=text, author_id=f"a{i}", target_id=f"b{i}") for i, text in enumerate(texts)]
    threats = [post for post in detector.score(posts, "Scoring") if post.threat]
    assert min(post.score for post in threats) < 0.7
    assert [incident.severity for incident in scan(threats, builder)] == ["critical"] * len(threats)


def test_a_threat_is_news_though_the_post_that_it_answers_is_set_aside(builder):
    script = Script()
    script.say("ana", id="t", text="my first video")
    script.say("ben", 0.99, threat=True, parent_id="t", text="i will hurt you")
    [incident] = scan([harmless(script.posts[0]), script.posts[1]], builder)
    assert incident.severity == "critical"


def test_harsh_words_about_pests_blame_nobody(incidents):
    found = incidents(
        "ana: moths have eaten three of my jumpers",
        "ben>0: vile little freeloaders, freeze them all to death",
        "cai>0: i hate those greedy bastards, no mercy",
    )
    assert all(incident.quiet for incident in found)


def test_cruelty_needs_no_rude_word(incidents):
    [incident] = incidents(
        "ana: new profile picture, be kind",
        "ben>0: you look like a potato that was left in a cupboard",
        "cai>0: no filter could save that face, do us all a favour and delete it",
        "dee>0: leave her alone, you look lovely ana",
    )
    assert roles(incident) == {"ana": "victim", "ben": "harasser", "cai": "assistant", "dee": "defender"}


def test_somebody_mobbed_for_a_rude_post_is_the_victim_and_provoked(incidents):
    [incident] = incidents(
        "ana: anyone who shops at discount stores is lazy trash, get a real job",
        "ben>0: you are a disgusting spoiled bitch",
        "cai>0: ugly inside and out, you stupid cow",
        "dee>0: shut your mouth you worthless brat",
        "eve>0: what a pathetic excuse for a human you are",
    )
    victim = incident.participants[0]
    assert (victim.author_id, victim.role, victim.provoked) == ("ana", "victim", True)


def test_a_victim_outside_the_thread_is_shown_as_that(incidents):
    [incident] = incidents(
        "ana: filmed this girl on the bus today, look at her",
        "ben>0: she is a disgusting fat pig",
        "cai>0: what an ugly slut, somebody find out her name and school",
        "dee>0: that girl is a freak, her parents must be ashamed",
    )
    assert incident.outside_victim and "victim" not in roles(incident).values()


@pytest.mark.parametrize(
    "lines",
    [
        [
            "ben: you talentless clown, quit",
            "cai: you look like a rat, ugly freak",
            "dee: go die, you fat cow",
        ],
        ["ben: 唱得跟杀猪一样，你个废物", "cai: 你长这么丑还出来恶心人", "dee: 死肥猪，你赶紧去死吧"],
    ],
)
def test_comments_without_their_opening_post_do_not_make_the_first_abuser_the_victim(incidents, lines):
    [incident] = incidents(*lines)
    assert incident.outside_victim and set(roles(incident).values()) <= set(ATTACKERS)


def test_a_quarrel_and_anger_at_the_news_are_low_and_blame_nobody(incidents):
    [quarrel] = incidents(
        "kim: you have no idea how to park, you moron",
        "lee: says the idiot who hit the fence",
        "kim: shut up you brainless clown",
        "lee: you shut up, you useless prick",
        "kim: go to hell, dickhead",
        "lee: same to you, asshole",
    )
    [outrage] = incidents(
        "newsdesk: The minister has voted to raise his own salary again",
        "ben>0: that minister is a corrupt piece of shit",
        "cai>0: these politicians are parasites and scum",
        "dee>0: the prime minister is a lying pig",
        "eve>0: senators are greedy bastards, every one",
    )
    assert (quarrel.kinds, outrage.kinds) == (["quarrel"], ["outrage"])
    for incident in (quarrel, outrage):
        assert incident.severity == "low" and incident.quiet
        assert set(roles(incident).values()) == {"bystander"}


def test_distress_opens_a_welfare_incident_which_is_critical_under_attack(incidents):
    goodbye = "i can't do this anymore. i've written my note and tonight i'm ending it"
    [alone] = incidents(f"ana: {goodbye}", "dee>0: please call me, i'm coming over")
    assert (alone.kinds, alone.severity) == (["welfare"], "high")
    assert [(p.author_id, p.role) for p in alone.participants if p.at_risk] == [("ana", "bystander")]

    [attacked] = incidents(
        "ana: new haircut",
        "ben>0: you are an ugly freak",
        "cai>0: nobody wants you here, loser",
        f"ana>2: {goodbye}",
    )
    assert (attacked.kinds, attacked.severity) == (["bullying", "welfare"], "critical")
    assert roles(attacked)["ana"] == "victim"


@pytest.mark.parametrize(
    "lines",
    [
        ['ana: mods, someone keeps sending me "kill yourself you worthless bitch". can you ban him?'],
        ["ana: 有人私信我说“你这个贱人怎么还不去死”，请问怎么举报"],
        [
            "ana: i got the job!!",
            "ben>0: holy shit you absolute legend",
            "cai>0: fuck yes, drinks are on you",
        ],
        ["ana: what do you think of my plan", "ben>0: you are an idiot"],
    ],
)
def test_reporting_abuse_banter_and_one_insult_open_nothing(incidents, lines):
    assert incidents(*lines) == []


def test_a_bare_quotation_counts_unless_somebody_else_wrote_it(incidents):
    threat = "i will find you and kill you, worthless bitch"
    [own] = incidents("ana: my new drawing", f"cai>0: RT @x: {threat}")
    [repeated] = incidents("ana: my new drawing", f"ben>0: {threat}", f"cai>1: RT @ben: {threat}")
    assert roles(own)["cai"] == "harasser"
    assert (roles(repeated)["ben"], roles(repeated)["cai"]) == ("harasser", "bystander")
    assert (repeated.posts[2].quotes, repeated.posts[2].flagged) == ("1", False)


def test_a_threat_to_the_victim_is_critical_even_from_somebody_who_seemed_to_defend(builder):
    script = Script()
    script.say("ana", id="t")
    script.crowd(4, 0.9, parent_id="t")
    for attack in [post.id for post in script.posts[1:]]:
        script.say("dee", parent_id=attack, stance="defend", text="leave her alone")
    script.say("dee", 0.5, parent_id="t", target_id="ana", threat=True, stance="defend")
    [incident] = scan(script.posts, builder)
    assert incident.severity == "critical" and roles(incident)["dee"] != "defender"


def test_a_post_that_only_might_cheer_blames_nobody(builder):
    script = Script()
    script.say("ana", id="t")
    script.crowd(4, 0.9, parent_id="t")
    script.say("eve", parent_id="t")
    talk = Conversation(script.posts)
    found = builder.model.answer(cascade.examine(builder.model.answer(cascade.screen(talk))[1]))
    found.attacking[eve := talk.people.index("eve")] = 0.6

    def role(cheer):
        talk.signals[-1, Signal.CHEER] = cheer
        return assign_roles(found, builder.model.threshold, opens=True).parts[eve]

    assert role(0.25).role == "bystander" and role(0.25).unclear
    assert role(0.9).role in ATTACKERS


def test_a_protest_and_a_defence_each_add_to_the_chance_of_an_incident(builder):
    def chance(answer, remark):
        script = Script()
        script.say("ana", id="t")
        attack = script.say("ben", 0.7, parent_id="t")
        script.say("ana", parent_id=attack, stance=answer)
        script.say("cai", parent_id=attack, stance=remark)
        return builder.model.answer(cascade.screen(Conversation(script.posts)))[0]

    assert chance(None, None) < chance("protest", None) < chance("protest", "defend")


@pytest.mark.parametrize(("chance", "named"), [(0.6, False), (0.9, True)])
def test_somebody_with_no_hostile_post_is_unclear_unless_the_cascade_is_sure(builder, chance, named):
    script = Script()
    script.say("ana", id="t")
    script.crowd(4, 0.9, parent_id="t")
    script.say("eve", 0.1, parent_id="t")
    attacks = builder.model.answer(cascade.screen(Conversation(script.posts)))[1]
    found = builder.model.answer(cascade.examine(attacks))
    found.attacking[eve := attacks.talk.people.index("eve")] = chance
    part = assign_roles(found, builder.model.threshold, opens=True).parts[eve]
    assert (part.role in ATTACKERS, part.unclear) == (named, not named)


@pytest.mark.parametrize(
    ("threat", "chance", "bullying"), [(False, 0.25, False), (False, 0.9, True), (True, 0.9, True)]
)
def test_with_no_likely_victim_only_clear_bullying_is_that_and_nobody_is_blamed(
    builder, threat, chance, bullying
):
    script = Script()
    script.say("ana", id="t")
    script.crowd(4, 0.9, parent_id="t", threat=threat)
    attacks = builder.model.answer(cascade.screen(Conversation(script.posts)))[1]
    found = builder.model.answer(cascade.examine(attacks))
    found.victim[:], found.kinds["bullying"] = 0.01, chance
    assigned = assign_roles(found, builder.model.threshold, opens=True)
    assert assigned.kinds and ("bullying" in assigned.kinds) == bullying
    assert {part.role for part in assigned.parts} == {"bystander"}


def test_names_are_found_misspelt_and_hidden_from_the_models():
    script = Script()
    script.say("1", author_name="Mirabel")
    script.say("2", author_name="小雨")
    script.say("user-3")
    assert Names(script.posts).take_from("mirabell, 小雨别理 @user-3") == (", 别理 ", {"1", "2", "user-3"})


@given(feeds())
def test_each_author_has_one_role_whatever_they_are_called(builder, posts):
    def renamed(name):
        return name and name[::-1] + "2"

    posts = list({post.id: post for post in posts}.values())  # versions that disagree are settled by name
    others = [
        post.replace(author_id=renamed(post.author_id), target_id=renamed(post.target_id)) for post in posts
    ]
    for incident, twin in zip(scan(posts, builder), scan(others, builder), strict=True):
        named = [person for person in incident.participants if person.author_id]
        cast = {person.author_id: person.role for person in named}
        assert len(cast) == len(named)
        assert all(post.role == cast[post.author_id] for post in incident.posts if post.author_id)
        assert all(0 <= person.confidence <= 1 for person in incident.participants)
        assert [post.role for post in twin.posts] == [post.role for post in incident.posts]


@given(feeds())
def test_only_bullying_has_roles_and_nobody_is_blamed_without_a_hostile_post(builder, posts):
    for incident in scan(posts, builder):
        hostile = {(post.author_id or post.id) for post in incident.posts if post.hostility}
        assert incident.kinds
        for person in incident.participants:
            assert person.role == "bystander" or ("bullying" in incident.kinds and not person.unclear)
            assert person.role not in ATTACKERS or (person.author_id or person.post_id) in hostile


@given(feeds())
def test_later_posts_never_lower_the_chance_of_an_incident(builder, posts):
    """So a stream, which reads each stage of a thread, opens just what a scan of the whole does."""
    ordered = sorted({post.id: post for post in posts}.values(), key=lambda post: post.created_at)
    seen, thread = set(), []
    for post in ordered:
        thread.append(
            post.replace(thread_id="t", parent_id=post.parent_id if post.parent_id in seen else None)
        )
        seen.add(post.id)
    chances = [
        builder.model.answer(cascade.screen(Conversation(thread[:n])))[0] for n in range(1, len(thread) + 1)
    ]
    assert chances == sorted(chances)


def test_a_later_post_does_not_renumber_those_who_were_only_addressed():
    script = Script()
    for author, target in (("dee", "cai"), ("dee", "ben"), ("ben", None)):
        script.say(author, 0.9, target_id=target)
    assert Conversation(script.posts).people == Conversation(script.posts[:2]).people


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1))
def test_sums_and_ranks_by_group_equal_the_plain_loops(items):
    groups, values = np.array(items).T
    assert sums_of_earlier(groups)(values).tolist() == [
        sum(v for h, v in items[:i] if h == g) for i, (g, _) in enumerate(items)
    ]
    ranked = [[*sorted((v for h, v in items if h == g), reverse=True), 0, 0][:2] for g in range(4)]
    assert highest(groups, values, 4, 2).T.tolist() == ranked
    assert highest(groups, values, 4).T.tolist() == [row[:1] for row in ranked]


@pytest.mark.parametrize("least_weight", [1, 10**6], ids=["branches", "lone leaves"])
def test_the_stored_trees_answer_as_xgboost_does(least_weight):
    random = np.random.default_rng(0)
    rows = random.integers(0, 5, (600, 4)).astype(np.float32)  # so that many values equal a split
    truth = rows[:, 0] + rows[:, 1] > 5
    rows[random.random(rows.shape) < 0.2] = np.nan
    settings = {"objective": "binary:logistic", "min_child_weight": least_weight}
    trees = xgboost.train(settings, xgboost.DMatrix(rows, truth), 20)
    [given] = session_of(as_onnx(trees, "abcd")).run(None, {"rows": rows})
    assert given[:, 0] == pytest.approx(trees.inplace_predict(rows, predict_type="margin"), abs=1e-4)


def test_a_cascade_trains_and_its_folder_serves(compact, tmp_path):
    rows = bundled.written_threads("en", learnt=False)[:1500]
    threads = threads_of("written", rows, compact.score([*map(Post.model_validate, rows)], "Scoring"))
    version = fit([Sample(thread, "unseen") for thread in threads], tmp_path / "roles").version
    trained = IncidentBuilder(Settings(models=tmp_path))
    assert trained.model.description.version == version
    right = [bool(list(scan(t.posts, trained))) == bool(t.kinds) for t in threads]
    assert np.mean(right) > 0.7

    (tmp_path / "roles/victim.onnx").write_bytes(b"{")
    with pytest.raises(UpstanderError, match=r"victim\.onnx is missing or damaged"):
        CascadeModel.load(tmp_path / "roles")


def test_a_stored_cascade_ignores_a_new_feature_and_says_when_one_has_gone(builder):
    def chances(names):
        def asking():
            features = {name: np.array([len(name) / 20, 0.9]) for name in names}
            return (yield Question("abuse", Table.of(features), np.arange(2)))

        return builder.model.answer(asking()).tolist()

    learnt = builder.model.features["abuse"]
    assert chances(["new", *reversed(learnt)]) == chances(learnt)
    with pytest.raises(UpstanderError, match="trained on other features"):
        chances(learnt[1:])


def test_a_roles_folder_of_format_1_still_has_a_say(tmp_path, builder):
    folder = tmp_path / "en-roles"
    shutil.copytree(BUNDLED / "en-compact", folder / "encoder")
    (folder / "model.json").write_text(
        json.dumps({"format": 1, "version": "v", "language": "en", "hidden": 2, "chat": None})
    )
    shapes = {
        "vector.weight": (2, 128),
        "vector.bias": 2,
        "grams.weight": (8192, 2),
        "output.2.weight": (2, 2),
    }
    weights = {
        f"cascade.{part}.{name}": np.zeros(shape, "f2") for part in PARTS for name, shape in shapes.items()
    }
    weights |= {f"cascade.{part}.output.2.bias": np.array([9, 0], "f2") for part in PARTS}
    save_file(weights, folder / "model.safetensors")
    assert TextRoleModel.load(folder, Settings()).predict(["hello"]).round(2).tolist() == [[1, 0, 0, 0]]

    script = Script()
    for author in ("ben", "ben", "cai"):
        script.say(author, 0.9, target_id="ana")
    [ours], [theirs] = (scan(script.posts, b) for b in (builder, IncidentBuilder(Settings(models=tmp_path))))
    chapter = Chapter(0, script.posts)
    assert builder.is_quick(chapter) and not IncidentBuilder(Settings(models=tmp_path)).is_quick(chapter)
    assert roles(theirs)["ana"] == "victim" and theirs.participants != ours.participants
