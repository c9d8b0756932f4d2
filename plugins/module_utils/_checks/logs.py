"""The `logs` check: how many lines of the new pods' logs match a pattern. It shows none, as any may be secret."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from .._errors import ApiError, InvalidInput
from .._input import values
from .._model.documents import Json
from .._model.findings import Permission
from .._model.kinds import POD, Ref
from .._model.steps import CANARY
from .base import PeriodicCheck
from .measurements import FAIL, PASS, Limits, Measurement, NoData, Unusable
from .providers.base import Providers
from .target import AnalysisTarget

_BYTES_IN_A_READ = 4 << 20
_MOST_READS = 8  # of one container, for one measurement
_LONGEST_LINE = 2000
_STAMPED = re.compile(r"^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[-+]\d\d:\d\d) (.*)", re.MULTILINE)
# These look at a pattern whose character classes and other escapes have been made single letters.
_ONE_CHARACTER = re.compile(r"\[\^?\]?(?:\\.|[^\]\\])*\]|(\\n)|\\.")
_MISTAKES = {
    r"[*+}]\??(?:[^()|][?*])*\)+[*+{]": "a repeat of a repeat, as in (a+)+, can take for ever. Keep one of them",
    r"\n": "it is matched against one line at a time, so a line break never matches. Name one line, or several with |",
    r"\$\{[a-z_]+\}": "it takes no placeholders. Write the name itself",
}

Log = tuple[str, str]  # a pod and its container


class LogsCheck(PeriodicCheck):
    kind = "logs"
    keys = (*PeriodicCheck.COMMON_KEYS, "max")

    def __init__(self, name: str, given: Json, providers: Providers) -> None:
        super().__init__(name, given, providers)
        what, own = f"{self.what}: logs", given[self.kind]
        settings = values.mapping(own if isinstance(own, dict) else {"pattern": own}, what, ("pattern", "container"))
        self._pattern = _pattern(settings.get("pattern"), f"{what}: pattern")
        self._container = values.optional(values.text, settings, "container", what)
        self._most = values.optional(values.count, given, "max", self.what) or 0
        self.limits = Limits(max=self._most, unit=" lines")
        self.placeholders = {"canary_pods"}
        self._read_to: dict[tuple[Log, int], str] = {}
        # The API starts a read only at a whole second, so the last second is read again and its count replaced.
        self._matches: dict[Log, Counter[str]] = {}

    def require(self, target: AnalysisTarget) -> None:
        if CANARY not in target.pods:
            raise Unusable("it judges a canary, and no release is open")
        if self._container not in (None, *target.containers):
            raise Unusable(
                f"the new version has no container {self._container}. It has: {', '.join(target.containers)}"
            )

    def try_out(self, target: AnalysisTarget) -> None:
        """The pods do not exist yet."""

    def permissions(self, target: AnalysisTarget) -> list[Permission]:
        return [Permission(POD, target.namespace, ("get",), "log")]

    def own_address(self) -> str:
        return "reads the pods' logs"

    def measure(self, target: AnalysisTarget) -> Measurement:
        containers = [self._container] if self._container else target.containers
        logs = [(pod, container) for pod in target.pods[CANARY] for container in containers]
        for log in logs:
            if log in target.crashes:  # a stack trace is often a container's last words. They may be gone by now.
                self._catch_up(log, target, target.crashes[log])
        doubts = [doubt for log in logs if (doubt := self._catch_up(log, target))]
        totals = Counter({log: counts.total() for log, counts in self._matches.items()})
        count = totals.total()
        found = f"{count} log line{'s match' if count != 1 else ' matches'}"
        if count > self._most:
            ((pod, container), _count), *_others = totals.most_common()
            return Measurement(FAIL, f"{found}, above the maximum of {self._most}. See {container} in pod {pod}", count)
        if doubts or not logs:
            raise NoData(doubts[0] if doubts else "there is no new pod")
        return Measurement(PASS, found, count)

    def _catch_up(self, log: Log, target: AnalysisTarget, before_restart: int = 0) -> str | None:
        """Returns what kept it from the end of the log."""
        for _read in range(_MOST_READS):
            try:
                data = self._read(log, target, before_restart)
            except ApiError as error:
                if error.status in (401, 403):
                    raise Unusable(str(error).rstrip(".")) from None
                return str(error).rstrip(".")
            counts = Counter[str]()
            for second, zone, line in _STAMPED.findall(data.decode(errors="replace")):
                counts[second + zone] += bool(self._pattern.search(line[:_LONGEST_LINE].rstrip("\r")))
                self._read_to[log, before_restart] = second + zone
            self._matches[log] = self._matches.get(log, Counter()) | counts
            if data and not counts:  # the kubelet tells of its own trouble with status 200
                return f"the kubelet cannot read the log of pod {log[0]}"
            if len(data) < _BYTES_IN_A_READ:
                return None
        return f"pod {log[0]} logs faster than it can be read"

    def _read(self, log: Log, target: AnalysisTarget, before_restart: int) -> bytes:
        ref = Ref(POD, target.namespace, log[0])
        since = self._read_to.get((log, before_restart)) or f"{target.step_began[:19]}Z"
        query = {"container": log[1], "sinceTime": since, "timestamps": "true", "limitBytes": _BYTES_IN_A_READ}
        query |= {"previous": "true"} if before_restart else {}
        reply = target.cluster.transport.send(
            "GET", f"{ref.path}/log", f"the log of {ref}", query=query, accept="*/*", patience=self.timeout
        )
        return bytes(reply.data)


def _pattern(value: Any, what: str) -> re.Pattern[str]:
    values.text(value, what)
    text = str(value).rstrip("\n")  # a space at either end is part of it
    try:
        pattern = re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise InvalidInput(f"{what}: not a regular expression ({error}). Put a \\ before any of ()[]*+?.") from None
    outline = _ONE_CHARACTER.sub(lambda found: "\n" if found[1] else "x", text)
    outline = "".join(outline.split()) if pattern.flags & re.VERBOSE else outline
    for mistake, complaint in _MISTAKES.items():
        if re.search(mistake, outline):
            raise InvalidInput(f"{what}: {complaint}.")
    return pattern
