"""`upstander scan` in a terminal, and its report in Chromium."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from dashboards.reporting.page import report_page
from tests.support.deployment import PATIENCE, UPSTANDER, Deployment, json_lines
from tests.support.reports import outcome_of, pile_on
from tests.unit.test_exports import EXPORTS, sample

CHAT = EXPORTS / "whatsapp-android.txt"
MARKUP = '"><img src=x onerror=document.title=1><script>document.title=1</script>{{7*7}}'
# Chromium looks for its maker's services unless it is told not to.


@pytest.fixture
def shell(tmp_path):
    return Deployment(tmp_path, {"COMPACT_ONLY": "true"})


@pytest.fixture
def view(browser):
    """Opens a file on a phone with no network. It may load nothing else, and log no error."""
    context = browser.new_context(viewport={"width": 390, "height": 844}, offline=True, color_scheme="dark")
    page, loaded, faults = context.new_page(), [], []
    page.on("request", lambda request: loaded.append(request.url))
    page.on("console", lambda message: faults.append(message.text))

    def open_file(path):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        expect(page.locator("script, img, link, button, form")).to_have_count(0)
        return page

    yield open_file
    context.close()
    assert len(loaded) == 1 and faults == []


def test_an_export_becomes_a_page_while_a_pipe_still_gets_json(shell, view, tmp_path):
    (chat := tmp_path / "chat.txt").write_text(f"a stray line\n{CHAT.read_text()}")
    result = shell.run("scan", chat, "--html", "report.html", check=False)
    [incident] = json_lines(result.stdout)
    assert (incident["kinds"], result.returncode) == (["bullying"], 1)

    page = view(tmp_path / "report.html")
    expect(page.locator("#answer h2")).to_have_text("1 incident was found.")
    expect(page.locator("#read, #unread, #rejected")).to_have_text(["9", "1", "1"])
    expect(page.locator("#caution")).to_contain_text("People decide")
    expect(page.locator("#notices")).to_contain_text("chat.txt, line 1")
    expect(page.locator(".node.victim").first).to_contain_text("Wren Tolliver")
    expect(page.locator(".post.attack").first).to_contain_text("talentless idiot")
    links = page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
    assert links and all(page.locator(f'[id="{link[1:]}"]').count() for link in links)
    page.emulate_media(media="print")
    expect(page.locator("html")).to_have_css("color-scheme", "light")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_users_text_stays_text_and_is_shown_whole(builder, view, tmp_path, language):
    text = f"</style>{MARKUP} idiot {'w' * 3000}"
    script = pile_on(text=text, author_name=MARKUP * 2, url="javascript:alert(1)", media=[MARKUP])
    script.say("owl", thread="night", text="I cannot go on", distress=True)
    (path := tmp_path / "report.html").write_text(
        report_page(outcome_of(script, builder), [MARKUP], [MARKUP], language), "utf-8"
    )
    page = view(path)
    expect(page.locator("h1")).to_have_text({"en": "Cyberbullying report", "zh": "网络欺凌报告"}[language])
    expect(page.locator("#welfare")).to_contain_text("owl")
    expect(page.locator("a:not([href^='#'])")).to_have_count(0)
    expect(shown := page.locator(".post.attack .text").first).to_have_text(text)
    assert shown.evaluate("text => text.scrollHeight === text.clientHeight")


def test_a_terminal_gets_a_summary_with_no_control_codes(shell, tmp_path):
    (chat := tmp_path / "chat.txt").write_text(CHAT.read_text().replace("idiot", "idiot \x1b[2J\x07"))
    ours, theirs = pty.openpty()
    said = b""
    with subprocess.Popen([UPSTANDER, "scan", chat], env=shell.environment(), stdout=theirs) as process:
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                said += chunk
    assert process.wait(PATIENCE) == 0 and b"\x1b" not in said and b"\x07" not in said
    assert b"victim    Wren Tolliver" in said and b"> Brask: Wren you are a talentless idiot" in said
    assert b"Incidents: 1. Posts read: 9 of 10." in said and b"1 with only media" in said


def test_a_bad_path_fails_before_any_model_is_loaded(shell, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = shell.run("scan", CHAT, "--html", "missing/report.html", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert (
        "missing/report.html cannot be written" in result.stderr and "detectors.detector" not in result.stderr
    )


def test_a_silent_owner_is_the_victim_and_a_missing_one_is_pointed_out(shell, tmp_path):
    insults = ["you are a worthless idiot", "you are so ugly and stupid, loser", "shut up you pathetic trash"]
    video, stream = sample("yt-dlp.info.json"), sample("twitchdownloader-chat.json")
    video["comments"] = [
        {"id": f"c{n}", "parent": "root", "text": text, "author": f"@v{n}", "author_id": f"v{n}"}
        | {"timestamp": video["timestamp"] + 60 * n}
        for n, text in enumerate(insults, 1)
    ]
    stream["comments"] = [
        row | {"commenter": {"_id": f"v{n}"}, "message": {"body": text}}
        for n, (row, text) in enumerate(zip(stream["comments"], insults, strict=False))
    ]
    for name, content in ("video.json", video), ("stream.json", stream):
        (tmp_path / name).write_text(json.dumps(content))
    orphans = EXPORTS / "mediacrawler-douyin-comments.jsonl"
    result = shell.run("scan", "video.json", "stream.json", orphans, orphans)
    victims = {
        incident["platform"]: [p["author_id"] for p in incident["participants"] if p["role"] == "victim"]
        for incident in json_lines(result.stdout)
    }
    assert (victims["youtube"], victims["twitch"]) == ([video["channel_id"]], ["810000101"])
    assert all(p["role"] != "bystander" for i in json_lines(result.stdout)[:2] for p in i["participants"])
    assert result.stderr.count("opening post is missing") == 1 and "7610000000000000001" in result.stderr
    assert "Posts: 17. Repeats and edits of those: 9. Rows read: 24." in result.stderr
