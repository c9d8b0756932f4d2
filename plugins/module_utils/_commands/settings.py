"""A run's whole request: its own variables, over those that the release remembers, over the policy in the cluster."""

from __future__ import annotations

from dataclasses import replace

from .._checks.providers.registry import is_reference, provider_entries
from .._checks.registry import parse_checks
from .._cluster import credentials
from .._cluster.access import Forbidden, unless_forbidden
from .._errors import InvalidInput
from .._groups.group import Group
from .._input import policy, values
from .._input.request import RECORDED, RETRY, ROLLBACK, URGENT, VARIABLES, WATCH, Request, parse_request
from .._model import marks
from .._model.documents import Json
from .._model.kinds import CONFIG_MAP, Ref
from .._model.templates import annotations_of
from .._release import providers
from .._release.context import Context

_DEFAULT_POLICY, _NO_POLICY = "rollout-policy", "none"
_LASTING = ("policy", "windows", "freezes", "notify", "providers")
_SHOWN = (*policy.ALLOWED, "isolation", "services", "routes", "tolerance", "ignore", "on_failure")


def complete_request(context: Context, options: Json) -> None:
    """Give the context's invocation the request with every layer in it."""
    record, run = context.record, context.request.run
    goes_on = run.command in (RETRY, ROLLBACK) or (record.open and not run.supersede)
    own = {name: value for name, value in options.items() if not values.unset(value)}
    layers = {RECORDED: _recorded(record.lasting) if goes_on or record.open else {}, VARIABLES: own}
    try:
        context.invocation.request = _with_policy(context, layers, goes_on)
    except InvalidInput as problem:
        if run.command not in URGENT:
            raise
        context.invocation.warn(f"{problem} This run does without it.")
        context.invocation.request = _request(layers)
    if goes_on and record.open and run.command != WATCH:
        recorded = {name: RECORDED for name in ("steps", "checks") if getattr(record, name)}
        context.invocation.request = replace(context.request, sources={**context.request.sources, **recorded})


def require_one_policy(named: Group, options: Json) -> None:
    """A group has one plan."""
    candidates = named.members
    if not values.unset(options.get("policy")) or options.get("command") in URGENT or len(candidates) < 2:
        return
    items = named.ask(candidates, lambda each: each.cluster.get(each.ref))
    policies = {annotations_of(item).get(marks.POLICY, _DEFAULT_POLICY) for item in items if item}
    if len(policies) > 1:
        raise InvalidInput(
            f"These workloads have different policies: {', '.join(sorted(policies))}. Choose one with rollout_policy."
        )


def _recorded(lasting: Json) -> Json:
    """An address that someone has written into the record must not pass for one of the run's own."""
    return {**lasting, "providers": providers.references(lasting["providers"])} if "providers" in lasting else lasting


def _with_policy(context: Context, layers: dict[str, Json], goes_on: bool) -> Request:
    stored = _find_policy(context, _merged(layers))
    if stored is None:
        return _request(layers)
    source = f"the policy {stored['metadata']['name']}"
    try:
        options = policy.parse_policy(stored)
        unused = [*policy.PLAN * goes_on, *["wait_timeout"] * (context.request.run.command in URGENT)]
        options = {name: value for name, value in options.items() if name not in unused}
        _check_providers(options, context.ref.namespace)
        if goes_on and context.record.open and "providers" in options:  # its checks were allowed for these
            entries, recorded = provider_entries(options["providers"]), providers.references(context.record.providers)
            options["providers"] = {name: recorded.get(name, entry) for name, entry in entries.items()}
        request = context.invocation.request = _request({source: options, **layers})
        _check_checks(context, [name for name, origin in request.sources.items() if origin == source])
    except InvalidInput as problem:
        place = f"ConfigMap {context.ref.namespace}/{stored['metadata']['name']}"
        raise InvalidInput(f"With the policy in {place}: {problem}") from None
    return request


def default_policy(context: Context) -> Ref:
    return Ref(CONFIG_MAP, context.ref.namespace, _DEFAULT_POLICY)


def _find_policy(context: Context, options: Json) -> Json | None:
    annotations = annotations_of(context.cluster.get(context.ref) or {})
    named = values.optional(values.object_name, options, "policy") or values.optional(
        values.object_name, annotations, marks.POLICY
    )
    if named == _NO_POLICY:
        return None
    ref = Ref(CONFIG_MAP, context.ref.namespace, named or _DEFAULT_POLICY)
    stored = unless_forbidden(lambda: context.cluster.get(ref))
    if isinstance(stored, Forbidden) and not named:
        context.invocation.warn(f"Cannot tell whether there is a policy: this account may not get {ref}.")
        return None
    if isinstance(stored, Forbidden) or (stored is None and named):
        problem = "does not exist. Create it" if stored is None else "may not be read by this account. Allow that"
        raise InvalidInput(f"The policy {ref} {problem}, or set rollout_policy={_NO_POLICY}.")
    return stored


def _request(layers: dict[str, Json]) -> Request:
    """Later layers win."""
    sources = {name: source for source, options in layers.items() for name in _SHOWN if name in options}
    given = _merged({source: layers[source] for source in (RECORDED, VARIABLES)})
    lasting = {name: given[name] for name in _LASTING if name in given}
    if references := providers.references(lasting.pop("providers", None)):
        lasting["providers"] = references
    return replace(parse_request(_merged(layers), credentials.OPTIONS), sources=sources, lasting=lasting)


def _merged(layers: dict[str, Json]) -> Json:
    """Providers add up by name, so that a policy's checks can use the run's."""
    options = {name: value for layer in layers.values() for name, value in layer.items()}
    entries = [provider_entries(layer["providers"]) for layer in layers.values() if "providers" in layer]
    return options | (
        {"providers": {name: entry for each in entries for name, entry in each.items()}} if entries else {}
    )


def _check_providers(options: Json, namespace: str) -> None:
    for name, entry in provider_entries(options.get("providers")).items():
        if not is_reference(entry):
            raise InvalidInput(
                f"provider {name}: a policy may give only a `secret` or a `service`. Move it to a Secret."
            )
        providers.require_own_namespace(entry, namespace, f"provider {name}")


def _check_checks(context: Context, from_policy: list[str]) -> None:
    plan = context.request.plan
    lists = [plan.checks] * ("checks" in from_policy) + [step.checks for step in plan.steps if "steps" in from_policy]
    for entries in filter(None, lists):
        for check in parse_checks(entries, providers.for_checks(context, fresh=True)):
            if excess := check.side_effect() or check.own_address():
                raise InvalidInput(f"check {check.name} {excess}, which only a run's own variables may ask for.")
