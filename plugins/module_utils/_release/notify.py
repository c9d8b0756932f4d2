"""Telling `rollout_notify` of a release. A message that cannot be sent is a warning."""

from __future__ import annotations

from .._checks.measurements import NoData, Unusable
from .._checks.providers.channels import Message
from .._checks.target import AnalysisTarget
from .._errors import RolloutError
from .._model.documents import Json, digest
from . import providers
from .context import Context

START, WAIT, END = "start", "wait", "end"
_LONGEST_LINE = 1000


def send(context: Context, event: str, result: Json, audience: Json, command: str = "") -> None:
    """`audience` has the names to `notify`, and those `providers` that the run's own variables need not have."""
    if context.cluster.check_mode:
        return
    message = _message(event, result, command, context.invocation.job_link)
    target = AnalysisTarget(context.cluster, context.ref.namespace, context.ref.name)
    target.version = digest(context.record.canary, 10)
    for name in audience["notify"]:
        try:
            providers.channel(context, name, audience["providers"]).post(message, target)
        except (RolloutError, NoData, Unusable) as problem:
            context.invocation.warn(f"The notification to {name} was not sent: {problem}")
        except Exception as error:  # its text may quote the address
            context.invocation.warn(f"The notification to {name} was not sent: unexpected {type(error).__name__}.")


def audience_of(context: Context) -> Json:
    return {"notify": context.request.notify, "providers": providers.references(context.request.providers)}


def without_logs(result: Json) -> Json:
    members = {"members": list(map(without_logs, result["members"]))} if "members" in result else {}
    return {**result, **members, "failures": [{**failure, "logs": []} for failure in result["failures"]]}


def _message(event: str, result: Json, command: str, link: str) -> Message:
    outcome = "started" if event == START else result["phase"]
    lines = [f"Release {result['id']}: {result['change']}", *filter(None, [result["message"]])]
    if result["steps"]:
        lines.append(f"Step {result['step']} of {result['steps']}, weight {result['weight']['effective']}%")
    latest = [check for check in result["checks"] if check["step"] == result["checks"][-1]["step"]]
    lines += [f"Check {check['name']}: {check['verdict'].replace('_', ' ')}, {check['message']}" for check in latest]
    workloads = ", ".join(each["workload"] for each in result.get("members", [result]))
    return Message(
        event=event,
        title=f"{workloads} in {result['namespace']}: {outcome}",
        lines=[line[:_LONGEST_LINE] for line in lines],
        command=command,
        link=link,
        result={**without_logs(result), "earlier": []},
    )
