"""The providers that receive notifications. Each puts a message in its service's form, with all text inert."""

from __future__ import annotations

import html
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ..._input import values
from ..._model.documents import Json
from ..endpoints import Endpoint, Request, require_success, send_with_retries
from ..target import AnalysisTarget

FLAGGER = "flagger"
_TIMEOUT = 10
_FLAGGERS_PHASES = {"promoted": "Succeeded", "aborted": "Failed", "kept": "Failed"}
_DISCORD_LIMIT = 4000  # of an embed's description
_MARKDOWN = re.compile(r"[\\`*_\[\]()<>|~#@:-]")


@dataclass(frozen=True)
class Hook:
    """What a receiver of Flagger's webhooks is told, and when."""

    name: str | None = None  # the Canary's
    events: bool = False  # every message, and not only the outcome
    metadata: Json = field(default_factory=dict)
    timeout: float = _TIMEOUT
    retries: int = 0
    path: str = ""  # for a `service`

    @classmethod
    def parse(cls, value: Any, what: str) -> Hook:
        given = values.mapping(value, what, ("name", "type", "metadata", "timeout", "retries", "path"))
        return cls(
            values.optional(values.text, given, "name", what),
            values.optional(values.one_of(("post_rollout", "event")), given, "type", what) == "event",
            {key: str(text) for key, text in (values.optional(values.mapping, given, "metadata", what) or {}).items()},
            values.optional(values.duration, given, "timeout", what) or _TIMEOUT,
            values.optional(values.count, given, "retries", what) or 0,
            values.optional(values.text, given, "path", what) or "",
        )


@dataclass(frozen=True)
class Message:
    event: str  # start, wait or end
    title: str
    lines: list[str]
    command: str  # what to run next, or ""
    link: str  # to the AWX job, or ""
    result: Json
    version: str = ""  # as the placeholder
    hook: Hook = field(default_factory=Hook)

    @property
    def everything(self) -> list[str]:
        return [self.title, *self.lines, *filter(None, (self.command and f"Next: {self.command}", self.link))]


def _slack(message: Message) -> Json:
    def block(text: str) -> Json:
        return {"type": "section", "text": {"type": "plain_text", "text": text[:3000], "emoji": False}}

    blocks = [block(message.title), block("\n".join(message.lines))]
    blocks += [block(f"Next: {message.command}")] if message.command else []
    if message.link:
        link = html.escape(message.link, quote=False)
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": f"<{link}|The AWX job>"}})
    return {"text": html.escape("\n".join(message.everything), quote=False), "mrkdwn": False, "blocks": blocks}


def _teams(message: Message) -> Json:
    """A TextRun, unlike a TextBlock, takes no Markdown."""
    body = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]} for line in message.everything]
    actions = [{"type": "Action.OpenUrl", "title": "The AWX job", "url": message.link}] if message.link else []
    card = {"type": "AdaptiveCard", "version": "1.4", "body": body, "actions": actions}
    return {
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }


def _google_chat(message: Message) -> Json:
    """A card's text is HTML and so can be escaped, which a plain message's cannot."""
    widgets: list[Json] = [{"textParagraph": {"text": html.escape(line, quote=False)}} for line in message.everything]
    if message.link:
        button = {"text": "The AWX job", "onClick": {"openLink": {"url": message.link}}}
        widgets.append({"buttonList": {"buttons": [button]}})
    return {"cardsV2": [{"cardId": "release", "card": {"sections": [{"widgets": widgets}]}}]}


def _discord(message: Message) -> Json:
    lines = [*message.lines, *([f"Next: {message.command}"] if message.command else [])]
    title, text = (_MARKDOWN.sub(r"\\\g<0>", each) for each in (message.title, "\n".join(lines)))
    embed = {
        "title": title[:256],
        "description": text[:_DISCORD_LIMIT],
        **({"url": message.link} if message.link else {}),
    }
    return {"embeds": [embed], "allowed_mentions": {"parse": []}}


def _webhook(message: Message) -> Json:
    text = "\n".join(message.everything)
    return {
        "event": message.event,
        "text": text,
        "next": message.command,
        "link": message.link,
        "result": message.result,
    }


def _flagger(message: Message) -> Json:
    result, hook = message.result, message.hook
    phase = "Progressing" if message.event == "start" else _FLAGGERS_PHASES.get(result["phase"], "Waiting")
    event = {
        "eventMessage": "\n".join([message.title, *message.lines]),
        "eventType": "Warning" if result["phase"] in ("aborted", "kept", "failed") else "Normal",
        "timestamp": str(int(1000 * time.time())),
    }
    metadata = {**hook.metadata, **(event if hook.events else {})}
    return {
        "name": hook.name or result["workload"].rpartition("/")[2],
        "namespace": result["namespace"],
        "phase": phase,
        "checksum": message.version,
        **({"metadata": metadata} if metadata else {}),
    }


FORMATS: dict[str, Callable[[Message], Json]] = {
    "slack": _slack,
    "teams": _teams,
    "google_chat": _google_chat,
    "discord": _discord,
    "webhook": _webhook,
    FLAGGER: _flagger,
}


@dataclass(frozen=True, repr=False)
class Channel:
    type: str
    endpoint: Endpoint
    hook: Hook = field(default_factory=Hook)

    def post(self, message: Message, target: AnalysisTarget) -> None:
        """Raises NoData or Unusable if the message was not taken."""
        hook, is_outcome = self.hook, message.event == "end" and message.result["phase"] in _FLAGGERS_PHASES
        if self.type == FLAGGER and not (hook.events or is_outcome):
            return
        body = json.dumps(FORMATS[self.type](replace(message, hook=hook, version=target.version)))
        request = Request("POST", hook.path, headers={"Content-Type": "application/json"}, body=body)
        require_success(self.endpoint, send_with_retries(self.endpoint, request, target, hook.timeout, hook.retries))
