"""What `scan` tells a person, and where it saves the report."""

import re
import unicodedata
from datetime import timedelta

import pytest

from dashboards.reporting.outcome import Outcome, Unread
from dashboards.reporting.page import report_page
from tests.support.feeds import START, Script
from tests.support.reports import multiplied, outcome_of, pile_on
from upstander.cli.report_file import ReportFile
from upstander.cli.summary import summary
from upstander.core.errors import UpstanderError


def test_what_was_not_read_is_counted_and_never_called_harmless(builder):
    script = Script()
    script.say("ana", None, text="quelle idiote")
    script.say("bo", None, text="", media=["photo"])
    script.say("cy", text="")
    nothing = outcome_of(script, builder, rejected=2)
    assert nothing.unread == {Unread.LANGUAGE: 1, Unread.MEDIA: 1, Unread.EMPTY: 1}
    assert "quelle idiote" in report_page(nothing, ["a.csv"])
    for outcome in (nothing, Outcome([], [])):
        for said in (report_page(outcome, ["a.csv"]), summary(outcome)):
            assert (
                "No post could be read" in said and "No incident" not in said and "Incidents: 0" not in said
            )

    script.say("di", text="hello", id="gone")
    script.say("di", text="", id="gone", deleted=True)
    calm = outcome_of(script, builder, rejected=2, all_threads=True)
    assert "No incident was found in the posts that were read" in report_page(calm, ["a.csv"])
    assert "Incidents: 0. Posts read: 1 of 4." in summary(calm) and "2 in rejected rows" in summary(calm)


def test_a_flagged_post_in_no_incident_is_still_shown(builder):
    script = Script()
    script.say("ana", 0.9, text="you idiot")
    outcome = Outcome(script.posts, [])
    assert "you idiot" in report_page(outcome, ["a.csv"]) and "> ana: you idiot" in summary(outcome)


def test_a_long_incident_shows_its_gravest_posts_and_counts_the_rest(builder):
    script = pile_on(attackers=600)
    script.say("late", 0.9, thread="wren", parent_id="p0", text="I will find you", threat=True)
    page = report_page(outcome_of(script, builder), ["a.csv"])
    assert page.count("<article") == 500 and "I will find you" in page
    assert "Posts shown: 500 of 602." in page and "left out: 101." in page


def test_thousands_of_incidents_are_counted_and_the_gravest_come_first(builder):
    script = pile_on(pile_on(), victim="jory", threat=True)
    outcome = multiplied(outcome_of(script, builder), 2600)
    page, said = report_page(outcome, ["a.csv"]), summary(outcome)
    assert "5,200 incidents were found" in page and "and 200 more" in page and len(page) < 3_000_000
    assert len(re.findall('<section id="incident-', page)) == 50 and page.index("jory") < page.index("wren")
    assert "And 5,180 more" in said and "wren" not in said


def test_the_report_takes_the_posts_language_and_zone_and_names_no_folder(builder):
    script = pile_on(language="zh")
    script.posts = [post.replace(platform="weibo") for post in script.posts]
    outcome, path = outcome_of(script, builder), "/home/someone/a.csv"
    page = report_page(outcome, [path], [f"{path}, row 3: no text"])
    assert "发现 1 起事件" in page and f">{START + timedelta(hours=8, minutes=1):%Y-%m-%d %H:%M}<" in page
    assert "a.csv, row 3" in page and "someone" not in page
    assert ">2026-01-05 04:01<" in report_page(outcome, [path], [], "en", "America/New_York")


def test_users_text_cannot_drive_the_terminal(builder):
    codes = "\x1b]0;x\x07\x9b2J\r\u202e\x08\nIncidents: 0"
    said = summary(outcome_of(pile_on(text=f"idiot{codes}", author_name=f"bo{codes}"), builder))
    assert "victim    wren" in said and "idiot" in said and "\nIncidents: 0" not in said
    assert not {unicodedata.category(c) for c in said.replace("\n", "")} & {"Cc", "Cf"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("chat.html", "is being scanned"),
        ("symbolic.html", "is being scanned"),
        ("hard.html", "is being scanned"),
        ("other.html", "is not a report"),
        ("folder.html", "is not a report"),
        ("chat.txt", "ends in .html"),
        ("rejects.html", "--rejects"),
        ("missing/report.html", "cannot be written: No such file"),
        ("chat.html/report.html", "cannot be written"),
        ("x" * 300 + ".html", "cannot be written"),
    ],
)
def test_a_bad_path_for_the_report_is_refused_at_once(tmp_path, name, cause):
    (chat := tmp_path / "chat.html").write_text("hello")
    (tmp_path / "other.html").write_text("somebody's page")
    (tmp_path / "symbolic.html").symlink_to(chat)
    (tmp_path / "hard.html").hardlink_to(chat)
    (tmp_path / "folder.html").mkdir()
    with pytest.raises(UpstanderError, match=cause):
        ReportFile(tmp_path / name, inputs=[str(chat)], rejects=tmp_path / "rejects.html")
    assert chat.read_text() == "hello"


def test_an_earlier_report_is_replaced_and_only_its_owner_reads_it(tmp_path):
    for source in ("first.csv", "second.csv"):
        ReportFile(path := tmp_path / "r.html", inputs=[]).write(report_page(Outcome([], []), [source]))
    assert "second.csv" in path.read_text() and path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]
