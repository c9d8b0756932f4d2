"""A policy: the defaults that stay with an application. Less is allowed here than in a run's own variables."""

from __future__ import annotations

from .._errors import InvalidInput
from .._model.documents import Json
from . import values
from .yaml_text import load_documents

KEY = "policy.yml"
# These are fixed when a release opens.
PLAN = ("steps", "pause", "checks", "soak", "abort_steps", "strategy", "start_grace", "deadline")
ALLOWED = (*PLAN, "settle", "wait_timeout", "windows", "freezes", "notify", "providers")
_PREFIX = "rollout_"


def parse_policy(config_map: Json) -> Json:
    """Its options, without their prefix. Nothing in it is a Jinja expression."""
    data = config_map.get("data") or {}
    if KEY not in data:
        others = f"It has: {', '.join(sorted(data)[:10])}. " if data else ""
        raise InvalidInput(f"It has no key {KEY}. {others}Put the variables under that key.")
    documents = load_documents(data[KEY], KEY)
    if len(documents) > 1:
        raise InvalidInput(
            f"{KEY}: expected one YAML document, found {len(documents)}. Take out the `---` between them."
        )
    variables = values.mapping(documents[0], KEY) if documents else {}
    allowed = [_PREFIX + name for name in ALLOWED]
    if stray := [name for name in variables if name not in allowed]:
        raise InvalidInput(f"A policy cannot set {values.shown(stray[0])}. It can set: {', '.join(allowed)}.")
    return {name.removeprefix(_PREFIX): value for name, value in variables.items() if not values.unset(value)}
