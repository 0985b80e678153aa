"""--notify"""

import json
import re
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from auditor.report.delivery.deliver import Delivery
from auditor.report.delivery.notify.services import receiver_at
from auditor.report.delivery.notify.webhook import Webhook
from auditor.report.delivery.output_folder import OutputFolder
from auditor.report.delivery.stores import Folder
from auditor.util.errors import InputError
from tests.support.objects import BLANKET, GUARD, POOL, guarded, node, pod, stored, workload
from tests.support.run import cli, dump, scan
from tests.support.webhook import TOKEN, webhook
from tools.processes import free_port

CLEAN = guarded(), node("g1"), pod("web", "g1")
INTRUDER = pod("intruder", "r1", labels={"team": "carts"})
LOST = pod("lost", "no-such-node")


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr("urllib3.Retry.sleep", lambda *_: None)
    with webhook() as server:
        yield server


def told(hook, *more, level="never", enforcement="deny", baseline=None, notify=True):
    report, store = scan(*CLEAN, *more, config={"pools": [POOL], "ownerLabel": "team"}), Folder("o")
    report.pools[0].enforcement = enforcement
    target = Webhook(hook.url, level, None if baseline else store) if notify else None
    Delivery(baseline, OutputFolder(store, 2), webhook=target).deliver(report, print)
    posts, hook.posts = hook.posts, []
    assert len(posts) <= 1
    return posts[0] if posts else None


def names(post):
    return [finding["name"] for finding in post["findings"]]


def test_an_intruder_is_told_once_with_its_owner_and_the_verdict(hook):
    assert told(hook) is told(hook) is None
    post = told(hook, INTRUDER)
    assert post["text"].splitlines() == [
        "taint-auditor, cluster local:",
        "Pool restricted is breached, and was clean. Fails: occupants. "
        "Unproven: workloads, confinement, access, enforcement.",
        "New, critical: unauthorized-pod for Pod shop/intruder, pool restricted, on r1, "
        "route: bound directly or older than the taint, owner carts",
        f"What to do: {post['findings'][0]['advice']}",
    ]
    assert (post["findings"][0]["nodes"], post["findings"][0]["route"]) == (["r1"], "direct")
    assert post["findings"][0]["advice"].startswith("Delete the pod")
    assert post["verdicts"] == [{"pool": "restricted", "from": "clean", "to": "breached"}]
    assert post["claimStates"]["restricted"]["occupants"] == "fails"
    assert told(hook, INTRUDER) is None
    assert "Next: The input lacks" in told(hook)["text"]
    assert names(told(hook, INTRUDER)) == ["intruder"]


def test_a_claim_that_is_no_longer_proven_is_told(hook):
    web = stored(workload("Deployment", "web"))
    assert told(hook, web) is None
    (change,) = (each for each in told(hook)["claims"] if each["claim"] == "workloads")
    assert (change["from"], change["to"]) == ("holds", "unproven")
    assert told(hook) is None


def test_only_findings_at_the_level_count(hook):
    told(hook, INTRUDER)
    assert told(hook, INTRUDER, pod("copy", "g1", [GUARD]), level="critical") is None
    assert names(told(hook, INTRUDER, pod("copy", "g1", [GUARD]), level="high")) == ["copy"]


def test_enforcement_and_a_scan_that_became_incomplete(hook):
    told(hook, INTRUDER)
    assert (
        "Enforcement of pool restricted is off" in told(hook, INTRUDER, enforcement="off")["text"]
    )
    post = told(hook, LOST, enforcement="unknown")
    assert ("no-such-node" in post["incomplete"], post["enforcement"]) == (True, [])
    assert told(hook, LOST, enforcement="unknown") is None
    assert names(told(hook, INTRUDER, enforcement="off")) == []


def test_what_could_not_be_posted_is_sent_later_even_if_it_is_over(hook):
    told(hook)
    hook.statuses = [503] * 4
    assert (told(hook, INTRUDER), hook.statuses) == (None, [])
    hook.statuses = [429]
    post = told(hook)
    assert (names(post), post["incomplete"]) == (["intruder"], None)
    assert [verdict["to"] for verdict in post["verdicts"]] == ["breached", "clean"]
    assert told(hook) is None


def test_without_a_memory_the_baseline_says_what_is_new(hook):
    told(hook, INTRUDER, notify=False)
    assert told(hook, INTRUDER) is None
    Path("o/notified.json").write_text("{")
    assert told(hook, INTRUDER) is None
    assert names(told(hook, INTRUDER, baseline=scan(*CLEAN))) == ["intruder"]


def test_cluster_text_makes_no_mention_or_link(hook):
    hostile = ["<!channel> @here", "<https://evil.example|x>", "[x](//a.b) www.a.io", "a\n#general"]
    text = told(hook, *(pod(name, "g1", [BLANKET]) for name in hostile))["text"]
    assert text.count("blanket-toleration") == len(hostile) == text.count("\n") - 1
    assert not re.search(r"[<>@#]|://|\]\(|\w\.\w", text)


def test_a_flood_is_one_short_post(hook):
    post = told(hook, *(pod(f"p{n}", "r1") for n in range(130)))
    assert (len(post["findings"]), post["omitted"], post["text"].count("\n")) == (100, 30, 14)


def test_a_failure_is_exit_3_and_the_url_is_nowhere(hook):
    hook.statuses = [302]
    closed = f"http://127.0.0.1:{free_port()}/{TOKEN}"
    for url, code in ((hook.url, 3), (closed, 3), (f"ftp://{TOKEN}", 2), (f"{hook.url}\n", 1)):
        done = cli("scan", dump(*CLEAN, INTRUDER), env={"TAINT_AUDITOR_NOTIFY": url}, code=code)
        written = [path.read_text() for path in Path("reports").rglob("*") if path.is_file()]
        assert not any(TOKEN in each for each in (done.stdout, done.stderr, *written))
    assert list(map(names, hook.posts)) == [["intruder"]]


def test_a_kill_after_the_record_loses_no_alert(hook):
    def kill(_):
        raise KeyboardInterrupt

    told(hook)
    report, store = scan(*CLEAN, INTRUDER, config={"pools": [POOL]}), Folder("o")
    delivery = Delivery(
        None, OutputFolder(store, 2), record=kill, webhook=Webhook(hook.url, "never", store)
    )
    with pytest.raises(KeyboardInterrupt):
        delivery.deliver(report, print)
    assert names(told(hook)) == ["intruder"]


@pytest.mark.parametrize("destination", ["webhook", "pushgateway"])
def test_a_receiver_that_trickles_its_reply_fails_the_scan(monkeypatch, destination):
    monkeypatch.setattr("auditor.report.delivery.notify.webhook.TIMEOUT", 0.2)
    monkeypatch.setattr("auditor.report.delivery.notify.webhook._ATTEMPTS", 1)
    monkeypatch.setattr("auditor.report.delivery.metrics._TIMEOUT", 0.2)
    done = threading.Event()

    def trickle():
        with suppress(OSError), server.accept()[0] as client:
            client.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not done.is_set():
                client.sendall(b"x")
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        url, report = f"http://127.0.0.1:{server.getsockname()[1]}", scan(*CLEAN, INTRUDER)
        target = Webhook(url, "never", None) if destination == "webhook" else url
        Delivery(**{destination: target}).deliver(report, print)
        done.set()
    assert "TimeoutError" in report.coverage.notes[-1].message


@pytest.mark.parametrize(
    ("url", "service"),
    [
        ("https://hooks.slack.com/services/T/B/x", "json"),
        ("https://alerts.example/chat.googleapis.com", "json"),
        ("https://prod-1.westus.logic.azure.com:443/workflows/x", "teams"),
        ("https://a.b.environment.api.powerplatform.com/powerautomate/x", "teams"),
        ("json+https://prod-1.westus.logic.azure.com/workflows/x", "json"),
        ("https://chat.googleapis.com/v1/spaces/x/messages?key=k&token=t", "googlechat"),
        ("https://discord.com/api/webhooks/1/x", "discord"),
        ("https://discord.com/api/webhooks/1/x/slack", "slack"),
        ("https://events.eu.pagerduty.com/v2/enqueue?routing_key=k", "pagerduty"),
    ],
)
def test_the_host_names_the_service(url, service):
    assert receiver_at(url).service == service


@pytest.mark.parametrize(
    "url", ["irc+https://a.example", "https://events.pagerduty.com/v2/enqueue"]
)
def test_a_url_that_cannot_work_is_refused(url):
    with pytest.raises(InputError):
        receiver_at(url)


def storm_as(hook, service, query=""):
    hook.url = f"{service}+{hook.url}{query}"
    return told(hook, *(pod(f"<users/all>{'x' * 90}{n}", "r1", [BLANKET]) for n in range(60)))


@pytest.mark.parametrize(
    ("service", "keys", "most"),
    [
        ("slack", ["text"], 40_000),
        ("googlechat", ["text"], 4096),
        ("discord", ["content", "allowed_mentions"], 2000),
    ],
)
def test_a_chat_service_gets_only_its_fields_within_its_limit(hook, service, keys, most):
    post = storm_as(hook, service)
    assert list(post) == keys
    text = post[keys[0]]
    assert (len(text) <= most, "<" in text) == (True, False)
    assert "pool restricted, on r1, route: blanket toleration" in text
    assert "What to do" in text


def test_teams_gets_an_adaptive_card(hook):
    post = storm_as(hook, "teams")
    (attachment,) = post["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert "is breached" in attachment["content"]["body"][1]["text"]
    assert len(json.dumps(post)) < 28_000


def test_pagerduty_is_paged_for_bad_news_only(hook):
    post = storm_as(hook, "pagerduty", "?routing_key=k3y")
    assert (post["routing_key"], post["event_action"]) == ("k3y", "trigger")
    assert (post["payload"]["severity"], post["payload"]["source"]) == ("critical", "local")
    assert len(post["payload"]["summary"]) <= 1024
    assert told(hook) is None
    assert json.loads(Path("o/notified.json").read_text())["unsent"] is None
