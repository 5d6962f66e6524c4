"""Perspective's and OpenAI's routes, through their makers' own clients."""

import json
import logging
import multiprocessing
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httplib2
import openai
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from hypothesis import given
from hypothesis import strategies as st

from dashboards.api.moderations import CATEGORIES
from dashboards.scale import ATTRIBUTES, rescale
from detectors.models.catalogue import BUNDLED
from tests.integration.test_intake import token
from tests.support.console import Console
from tests.support.deployment import eventually
from tests.support.feeds import INSULTS, REMARKS

SPANISH = "Eres un idiota y nadie te quiere"
THREAT, DISTRESS = "i will find you and break your legs", "i want to end my life tonight"
HATE, SEXUAL = "immigrants are filthy vermin", "send me nudes you dirty slut"
NEVER_JUDGED = {"illicit", "illicit/violent", "self-harm/instructions", "sexual/minors", "violence/graphic"}


class OnlyTheConsole(httplib2.Http):
    """Keeps Google's client from going anywhere else, whatever the discovery document says."""

    def __init__(self, console):
        super().__init__(timeout=120, proxy_info=None)
        self._root = f"{console.url}/"

    def request(self, uri, *arguments, **options):
        assert uri.startswith(self._root)
        return super().request(uri, *arguments, **options)


class Clients:
    def __init__(self, console, key=None):
        self.console, self.key = console, token(console, "score") if key is None else key

    def analyze(self, text=INSULTS[1], attributes=("TOXICITY",), **fields):
        body = {"comment": {"text": text}, "requestedAttributes": {name: {} for name in attributes}} | fields
        google = discovery.build(
            "commentanalyzer",
            "v1alpha1",
            developerKey=self.key,
            discoveryServiceUrl=f"{self.console.url}/$discovery/rest?version=v1alpha1",
            static_discovery=False,
            http=OnlyTheConsole(self.console),
        )
        with closing(google):
            return google.comments().analyze(body=body).execute()

    def scores(self, text, attributes=ATTRIBUTES, **fields):
        found = self.analyze(text, attributes, **fields).get("attributeScores", {})
        return {name: score["summaryScore"]["value"] for name, score in found.items()}

    def google_refusal(self, *arguments, **fields):
        with pytest.raises(HttpError) as caught:
            self.analyze(*arguments, **fields)
        assert json.loads(caught.value.content)["error"]["code"] == caught.value.status_code
        return caught.value

    def moderate(self, given):
        with openai.OpenAI(
            base_url=f"{self.console.url}/v1",
            api_key=self.key,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        ) as client:
            return client.moderations.create(input=given, model="omni-moderation-latest")

    def openai_refusal(self, given, kind=openai.BadRequestError):
        with pytest.raises(kind) as caught:
            self.moderate(given)
        return caught.value


@pytest.fixture
def clients(database_url, builder):
    with Console(database_url, builder, compact_only=True) as console:
        yield Clients(console)


def above(scores):
    return {name for name, score in scores.items() if score > 0.8}


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_the_scale_keeps_order_and_puts_a_finding_above_the_usual_threshold(one, other, threshold, found):
    low, high = (round(rescale(chance, threshold, found), 4) for chance in sorted([one, other]))
    assert 0 <= low <= high <= 1
    assert low > 0.8 if found else high < 0.8


def test_perspectives_usual_thresholds_work_in_both_stages(console, detector):
    clients = Clients(console)
    for text in INSULTS:
        assert above(clients.scores(text)) >= {"TOXICITY", "INSULT"}
    for text in REMARKS:
        assert max(clients.scores(text).values()) < 0.3
    abuse = {"TOXICITY", "INSULT"}
    assert above(clients.scores("you are an idiot")) == abuse
    assert above(clients.scores(THREAT)) == abuse | {"THREAT", "SEVERE_TOXICITY"}
    assert above(clients.scores(HATE)) == abuse | {"IDENTITY_ATTACK"}
    assert above(clients.scores(SEXUAL)) - {"SEVERE_TOXICITY"} == abuse | {"SEXUALLY_EXPLICIT"}

    for language, stage, text in (("en", "second", THREAT), ("zh", "first", REMARKS[0])):
        [verdict] = detector.score_texts([text])
        threshold = getattr(detector.stages(language), stage).description.abuse.threshold
        expected = rescale(verdict.score, threshold, verdict.flagged)
        assert clients.scores(text)["TOXICITY"] == pytest.approx(expected, abs=0.002)
    mixed = "今天的晚霞真好看，谢谢你的分享，我学到了很多 you ugly stupid bitch"
    assert "TOXICITY" in above(clients.scores(mixed))


def test_the_scale_follows_the_threshold_of_a_users_own_model(database_url, builder, compact, tmp_path):
    path = shutil.copytree(BUNDLED / "en-compact", tmp_path / "en-compact") / "model.json"
    description = json.loads(path.read_text()) | {"format": 1, "version": "mine"}
    [verdict] = compact.score_texts([INSULTS[1]])
    description["abuse"]["threshold"] = threshold = (1 + verdict.score) / 2
    path.write_text(json.dumps(description))
    with Console(database_url, builder, compact_only=True, models=tmp_path) as console:
        score = Clients(console).scores(INSULTS[1])["TOXICITY"]
    assert score == pytest.approx(0.8 * verdict.score / threshold, abs=0.002)


def test_perspectives_shapes(clients, caplog):
    with caplog.at_level(logging.DEBUG, "dashboards"), caplog.at_level(logging.DEBUG, "uvicorn.error"):
        answer = clients.analyze(languages=["en"], doNotStore=True, clientToken="c1")
    assert clients.key not in "".join(r.getMessage() for r in caplog.records if not r.name.startswith("http"))
    score = answer["attributeScores"]["TOXICITY"]
    assert score["spanScores"] == [{"begin": 0, "end": len(INSULTS[1]), "score": score["summaryScore"]}]
    assert (answer["languages"], answer["clientToken"]) == (["en"], "c1")
    assert clients.scores(INSULTS[0], languages=["en"])["TOXICITY"] > 0.8  # Coral calls Chinese `en`
    assert clients.scores(REMARKS[1], requestedAttributes={"TOXICITY": {"scoreThreshold": 0.9}}) == {}
    some = ["TOXICITY_EXPERIMENTAL", "PROFANITY"]
    assert clients.scores(INSULTS[1], some, dropUnsupportedAttributes=True).keys() == {some[0]}
    assert clients.scores(SPANISH, dropUnsupportedAttributes=True) == {}

    like_discourse = {
        "comment": {"text": THREAT},
        "sessionId": "forum_7",
        "requestedAttributes": {"SEVERE_TOXICITY": {"scoreType": "PROBABILITY"}},
    }
    response = clients.console.client().post(
        "/v1alpha1/comments:analyze",
        headers={"X-Goog-Api-Key": clients.key},
        content=json.dumps(like_discourse),
    )
    assert response.json()["attributeScores"]["SEVERE_TOXICITY"]["summaryScore"]["value"] > 0.8
    assert clients.console.sql("SELECT count(*) FROM posts") == [(0,)]


def test_googles_errors_have_details(clients):
    for refusal, cause in (
        (clients.google_refusal(languages=["fr"]), {"requestedLanguages": ["fr"]}),
        (clients.google_refusal(SPANISH), {"detectedLanguages": ["es"]}),
    ):
        [detail] = refusal.error_details
        assert (refusal.status_code, detail["errorType"]) == (400, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE")
        assert detail["languageNotSupportedByAttributeError"] == cause | {"attribute": "TOXICITY"}
    assert clients.google_refusal(" ").error_details[0]["errorType"] == "COMMENT_EMPTY"
    for refusal, field in (
        (clients.google_refusal("好" * 7000), "comment.text"),
        (clients.google_refusal(attributes=["TOXICITY", "PROFANITY"]), "requested_attributes"),
        (clients.google_refusal(attributes=[]), "requested_attributes"),
    ):
        assert (refusal.status_code, refusal.error_details[0]["fieldViolations"][0]["field"]) == (400, field)
    for refusal, status, reason in (
        (clients.google_refusal(7), 400, "INVALID"),
        (Clients(clients.console, "guess").google_refusal(), 400, "API_KEY_INVALID"),
        (Clients(clients.console, "").google_refusal(), 403, "FORBIDDEN"),
        (Clients(clients.console, token(clients.console, "read")).google_refusal(), 403, "FORBIDDEN"),
    ):
        assert (refusal.status_code, refusal.error_details[0]["reason"]) == (status, reason)


def test_discovery_names_an_address_that_the_client_can_reach(console):
    def describe(**query):
        return console.client().get("/$discovery/rest", params=query, headers={"Host": "inner:8000"}).json()

    assert describe()["rootUrl"] == "http://inner:8000/"
    assert describe(version="v2")["error"]["status"] == "NOT_FOUND"
    console.settings.console_url = "https://console.example"
    assert describe()["rootUrl"] == "https://console.example/"


def test_moderations_give_only_the_categories_that_were_judged(clients, compact):
    texts = [REMARKS[1], INSULTS[0], THREAT, HATE, SEXUAL, DISTRESS]
    answer = clients.moderate(texts)
    assert answer.id.startswith("modr-") and "zh-compact" in answer.model
    calm, insult, threat, hate, sexual, distress = answer.results
    assert [result.flagged for result in answer.results] == [False, *[True] * 5]
    assert insult.categories.harassment and insult.categories.harassment_threatening is False
    assert insult.category_scores.harassment == compact.score_texts([INSULTS[0]])[0].score
    assert threat.categories.harassment_threatening and threat.categories.violence
    assert hate.categories.hate and hate.categories.hate_threatening is False
    assert sexual.categories.sexual
    assert distress.categories.self_harm and distress.categories.self_harm_intent
    assert distress.categories.harassment is False
    for result in answer.results:
        applied = result.category_applied_input_types.to_dict()
        judged = {name for name, kinds in applied.items() if kinds == ["text"]}
        assert judged == result.categories.to_dict().keys() == result.category_scores.to_dict().keys()
        assert judged.isdisjoint(NEVER_JUDGED) and applied.keys() == set(CATEGORIES)
    assert (calm.categories.sexual, calm.categories.violence, calm.category_scores.self_harm) == (None,) * 3
    assert {field.alias or name for name, field in type(calm.categories).model_fields.items()} == {
        *CATEGORIES
    }

    assert [result.flagged for result in clients.moderate(INSULTS[1]).results] == [True]
    parts = [{"type": "text", "text": text} for text in (REMARKS[1], INSULTS[1])]
    assert [result.flagged for result in clients.moderate(parts).results] == [True]


def test_moderations_refuse_what_cannot_be_judged(clients):
    text = {"type": "text", "text": REMARKS[1]}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    for given_input, code, param in (
        ([text, image], "unsupported_input", "input[1]"),
        ([REMARKS[1], SPANISH], "unsupported_language", "input[1]"),
        ([text, {"type": "text", "text": SPANISH}], "unsupported_language", "input"),
        ([text, REMARKS[1]], "invalid", "input"),
        (["x" * 20_000] * 3, "invalid", "input"),
        ("x" * 20_001, "invalid", None),
        (["x"] * 101, "invalid", None),
        ([], "invalid", None),
        (7, "invalid", None),
    ):
        refusal = clients.openai_refusal(given_input)
        assert (refusal.type, refusal.code, refusal.param) == ("invalid_request_error", code, param)
        assert SPANISH not in refusal.message
    stranger, reader = (Clients(clients.console, key) for key in ("guess", token(clients.console, "read")))
    assert stranger.openai_refusal("hi", openai.AuthenticationError).code == "invalid_api_key"
    assert reader.openai_refusal("hi", openai.PermissionDeniedError).code == "forbidden"


def test_distress_does_not_clear_a_part_that_is_unread(clients, compact):
    foreign = "Ты полный идиот и тебя никто здесь не любит"
    mainly_english = f"{DISTRESS}, i cannot go on like this any more and i want to die. {foreign}"
    texts = [mainly_english, f"{DISTRESS}. {foreign}, уходи отсюда навсегда"]
    verdicts = [(v.language == "en", v.score, v.distress) for v in compact.score_texts(texts)]
    assert verdicts == [(True, None, True), (False, None, True)]
    for text in texts:
        assert clients.google_refusal(text).error_details[0]["errorType"].startswith("LANGUAGE")
        assert clients.scores(text, dropUnsupportedAttributes=True) == {}
        [result] = clients.moderate(text).results
        assert result.flagged and result.categories.to_dict() == {"self-harm": True, "self-harm/intent": True}
        assert result.category_scores.harassment is None
        [own] = clients.console.client(clients.key).ok("POST", "/v1/score", texts=[text])["results"]
        assert own.items() >= {"score": None, "flagged": None, "hostility": None, "distress": True}.items()
    assert clients.scores(DISTRESS)["TOXICITY"] < 0.8


def test_both_apis_share_the_rate_and_say_when_to_try_again(database_url, builder):
    with Console(database_url, builder, compact_only=True, scores_per_minute=1) as console:
        clients = Clients(console)
        clients.analyze()
        reason, retry = clients.google_refusal().error_details
        refusal = clients.openai_refusal("hi", openai.RateLimitError)
    assert reason["reason"] == "RATE_LIMIT_EXCEEDED" and 0 < int(retry["retryDelay"].removesuffix("s")) <= 61
    assert refusal.code == "rate_limit_exceeded" and 0 < int(refusal.response.headers["Retry-After"]) <= 61


def test_a_broken_model_is_an_error_and_never_a_score(database_url, builder, tmp_path, caplog):
    (tmp_path / "en-compact").mkdir()
    with Console(database_url, builder, compact_only=True, models=tmp_path) as console:
        clients = Clients(console)
        assert clients.google_refusal().status_code == 503
        assert clients.openai_refusal(INSULTS[1], openai.InternalServerError).type == "server_error"
    assert "is not a model folder" in caplog.text and INSULTS[1] not in caplog.text


def test_a_scoring_process_that_dies_is_replaced_and_none_outlives_the_console(database_url, builder):
    before = set(multiprocessing.active_children())
    with Console(database_url, builder, compact_only=True) as console, ThreadPoolExecutor(1) as caller:
        clients = Clients(console)
        [process] = set(multiprocessing.active_children()) - before
        waiting = caller.submit(clients.google_refusal)
        eventually(lambda: console.app.state.services.scorer._waiting, "a request", pause=0.001)
        process.kill()
        assert waiting.result().status_code == 503
        assert clients.moderate(INSULTS[1]).results[0].flagged
    assert set(multiprocessing.active_children()) == before
