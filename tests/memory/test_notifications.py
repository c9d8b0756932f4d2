"""`rollout_notify`, against a mock of each service."""

from __future__ import annotations

import json

import pytest

from tests.support.app import ended
from tests.support.mock_server import MockServer
from tests.support.operations import put_provider

GATE = {"weight": 20, "pause": "approve"}
PING = {"name": "ping", "http": {"path": "/ping"}}


@pytest.fixture(name="chat")
def installed(app):
    app.install_web(replicas=2)
    with MockServer() as server:
        yield server


def test_a_release_tells_of_its_start_its_wait_and_its_end_once_each(app, chat):
    with MockServer() as checked:
        providers = {
            "team": put_provider(app, "team", type="webhook", url=chat.url),
            "it": put_provider(app, "it", url=checked.url),
        }
        run = app.run("release", image="shop:v2", steps=[GATE], checks=[PING], providers=providers, notify="team")
        ended(app.run("release"), "waiting")
        ended(app.run("release", check_mode=True, approve=1), "unchanged")
        ended(app.run("release", approve=1), "promoted")
    start, wait, end = (seen.json for seen in chat.seen)
    assert [each["event"] for each in (start, wait, end)] == ["start", "wait", "end"]
    for words in ("shop:v1 -> shop:v2", "Step 1 of 1, weight 20%", "Check ping: pass, provider it answered 200"):
        assert words in wait["text"]
    assert f"Next: {wait['next']}" in run.output
    assert end["result"]["phase"] == "promoted"


@pytest.mark.parametrize(
    ("kind", "text_of", "inert"),
    [
        ("slack", lambda body: body["text"], "&lt;!channel&gt;"),
        ("teams", lambda body: json.dumps(body["attachments"][0]["content"]["body"]), '"TextRun", "text": "Paused'),
        ("google_chat", lambda body: json.dumps(body["cardsV2"]), "&lt;!channel&gt;"),
        ("discord", lambda body: body["embeds"][0]["description"], r"\<!channel\> \@everyone"),
    ],
)
def test_each_service_gets_its_own_form_with_the_users_text_inert(app, chat, kind, text_of, inert):
    app.wait_at(50)
    ended(
        app.run(
            "pause", reason="<!channel> @everyone", notify="team", providers={"team": {"type": kind, "url": chat.url}}
        ),
        "waiting",
    )
    (seen,) = chat.seen
    assert (seen.method, seen.headers["content-type"]) == ("POST", "application/json")
    assert inert in text_of(seen.json)
    assert "progressive.delivery.resume" in text_of(seen.json)


@pytest.mark.parametrize("fault", ["500", "no secret"])
def test_a_notification_that_fails_is_a_warning_that_hides_the_address(app, chat, fault):
    chat.answer = lambda seen: (500, "no")
    with MockServer() as checked:
        providers = {
            "team": put_provider(app, "team", type="slack", url=f"{chat.url}/T0/hush"),
            "it": {"url": checked.url},
        }
        if fault == "no secret":
            app.api.delete("Secret", app.namespace, "team")
        run = app.run("release", image="shop:v2", steps=[50], checks=[PING], providers=providers, notify=["team"])
    ended(run, "promoted")
    assert ("notification to team was not sent" in run.output, "hush" in run.output) == (True, False)


@pytest.mark.parametrize(("name", "words"), [("teem", "Did you mean team"), ("metrics", "cannot take a message")])
def test_a_wrong_name_is_refused(app, chat, name, words):
    providers = {"team": {"type": "slack", "url": chat.url}, "metrics": {"url": chat.url}}
    assert words in ended(app.run("release", image="shop:v2", providers=providers, notify=name), "refused")["message"]


@pytest.mark.parametrize("url", ["http://127.0.0..1/x", "127.0.0.1/x", "http://127.0.0.1:9/${canary_pods}"])
def test_no_mistake_in_a_channels_secret_fails_a_release(app, chat, url):
    providers = {"team": put_provider(app, "team", type="slack", url=url)}
    run = app.run("promote_full", image="shop:v2", providers=providers, notify="team")
    assert (ended(run, "promoted")["reason"], "was not sent" in run.output) == ("", True)
