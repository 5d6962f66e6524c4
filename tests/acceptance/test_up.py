"""`upstander up`, with servers of its own."""

import json
import re
import signal

import httpx
import psutil

from tests.support.deployment import Deployment, eventually, listening
from tests.support.feeds import thread
from upstander.cli.watch import DEMO_FEED
from upstander.local.processes import alive


def part(deployment, name):
    return psutil.Process(
        json.loads((deployment.folder / "home" / "run" / f"{name}.process").read_text())["pid"]
    )


def test_demo_survives_the_death_of_any_part_and_stops_on_ctrl_c(tmp_path):
    with Deployment(tmp_path, {}) as deployment:
        assert "upstander up" in deployment.run("status", check=False).stderr
        up = deployment.start("up", "--demo")
        eventually(lambda: "The demo feed is done" in deployment.log(), "the demo")
        totals = deployment.settled()
        assert totals["received"] == len(DEMO_FEED.read_text().splitlines())
        incidents = {tuple(incident["thread_ids"]): incident for incident in deployment.incidents()}
        assert {threads: incident["kinds"] for threads, incident in incidents.items()} == {
            ("dance",): ["bullying"],
            ("ask-2", "ask-4", "ask-5"): ["bullying"],
            ("ask-7",): ["bullying"],
            ("budget",): ["outrage"],
            ("goodnight",): ["welfare"],
        }
        for threads, incident in incidents.items():
            assert (f"Incident opened: {incident['id']}" in deployment.output()) == (threads != ("budget",))
        assert {address.ip for address in listening(up.pid)} == {"127.0.0.1"}
        [link] = re.findall(r"http://\S+/welcome\S+", deployment.output())
        assert httpx.get(link, trust_env=False, timeout=60).is_success
        assert "already running" in deployment.run("up", check=False).stderr

        leftovers = psutil.Process(up.pid).children(recursive=True)
        up.kill()
        up.wait()
        deployment.variables["COMPACT_ONLY"] = "true"
        up = deployment.start("up")
        eventually(lambda: deployment.log().count("The worker is reading") == 2, "the second `up`")
        assert not any(map(alive, leftovers))
        assert deployment.settled() == totals

        victims = [part(deployment, name) for name in ("worker", "postgres", "kafka", "console")]
        for victim in victims:
            victim.kill()
        eventually(lambda: deployment.log().count("The worker is reading") == 3, "the parts to restart")
        deployment.ingest(thread("later", attacks=10, remarks=2))
        assert deployment.settled()["incidents"] == totals["incidents"] + 1
        eventually(lambda: "later" in deployment.output(), "the new incident to be printed")

        console = json.loads((deployment.folder / "home" / "run" / "addresses.json").read_text())["console"]
        assert httpx.get(f"{console}/readyz", trust_env=False, timeout=60).text == "ok"

        children = psutil.Process(up.pid).children(recursive=True)
        up.send_signal(signal.SIGINT)
        assert up.wait(90) == 0
        assert not any(map(alive, children))
        assert "Traceback" not in deployment.log()
