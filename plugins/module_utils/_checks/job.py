"""The `job` check: a Kubernetes Job that has to complete, once in each step."""

from __future__ import annotations

from .._errors import ApiError, InvalidInput
from .._input import values
from .._model.documents import Json, condition, dig, digest, merged
from .._model.findings import MANAGE, Permission
from .._model.kinds import Kind, Ref
from .._model.marks import suffixed
from .._model.steps import CANARY
from .._model.templates import containers
from .._state.release import Release
from .base import Check, refuse_credentials
from .measurements import FAIL, NO_DATA, PASS, Measurement, Unusable
from .providers.base import Providers
from .target import AnalysisTarget, placeholders_in

JOB = Kind("batch/v1", "Job", "jobs")
_DEFAULTS = {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never"}}}
# The release deletes the Job. This is for when its record is lost, and is too long to hide a result.
_LIFETIME = {"ttlSecondsAfterFinished": 7 * 86400}


class JobCheck(Check):
    """It writes, so it is run by the thread that holds the release."""

    kind = "job"
    keys = ("initial_delay",)

    def __init__(self, name: str, given: Json, providers: Providers) -> None:
        super().__init__(name, given, providers)
        what = f"{self.what}: job"
        settings = values.mapping(given[self.kind], what, ("definition",))
        definition = values.mapping(settings.get("definition"), f"{what}: definition")
        template = dig(definition, "spec", "template", default={})
        if definition.get("kind", JOB.name) != JOB.name or not dig(template, "spec", "containers"):
            raise InvalidInput(f"{what}: the definition must be a Job, with spec.template.spec.containers.")
        try:
            variables = [variable for container in containers(template) for variable in container.get("env") or []]
            literals = [variable["name"] for variable in variables if "value" in variable]
        except (AttributeError, KeyError, TypeError):
            raise InvalidInput(f"{what}: containers and their env must be lists of maps, each with a name.") from None
        refuse_credentials(literals, what, "Take it from a Secret with valueFrom")
        metadata = {key: dig(definition, "metadata", key, default={}) for key in ("labels", "annotations")}
        self._definition = {"metadata": metadata, "spec": {**merged(_DEFAULTS, definition["spec"]), **_LIFETIME}}
        self._namespace = dig(definition, "metadata", "namespace")
        self.placeholders = placeholders_in([self._definition, self._namespace], self.what)

    def require(self, target: AnalysisTarget) -> None:
        if CANARY not in target.pods:
            raise Unusable("a Job needs an open release, whose end removes it")
        super().require(target)
        if target.fill(self._namespace) not in (None, target.namespace):
            raise Unusable("the Job runs in the workload's namespace. Take metadata.namespace out")

    def try_out(self, target: AnalysisTarget) -> None:
        ref = Ref(JOB, target.namespace, suffixed(target.workload, "check"))
        body = {"apiVersion": JOB.api_version, "kind": JOB.name, "metadata": {"name": ref.name}}
        try:
            target.cluster.create(ref, merged(target.fill(self._definition), body), dry_run=True)
        except ApiError as error:
            if error.status in (400, 403, 422):
                raise Unusable(str(error).rstrip(".")) from None
            if error.status != 409:  # the real Job has another name
                raise

    def permissions(self, target: AnalysisTarget) -> list[Permission]:
        return [Permission(JOB, target.namespace, MANAGE)]

    def ref(self, release: Release) -> Ref:
        """A rerun finds the Job that a killed run has started."""
        mark = digest([release.record.id, release.record.step, self.name, self._definition], 6)
        return Ref(JOB, release.ref.namespace, suffixed(release.ref.name, f"check-{mark}"))

    def start(self, release: Release, target: AnalysisTarget) -> None:
        ref = self.ref(release)
        live = release.cluster.fetch(ref)
        if live is None or ref not in release.record.created or dig(live, "metadata", "deletionTimestamp"):
            release.journal.ensure(ref, target.fill(self._definition))

    def look(self, release: Release) -> Measurement:
        ref = self.ref(release)
        if (live := release.cluster.get(ref)) is None:
            return Measurement(FAIL, f"someone deleted {ref}", decisive=True)
        status = live.get("status") or {}
        for failure in (condition(status, "FailureTarget"), condition(status, "Failed")):
            if failure.get("status") == "True":
                return Measurement(
                    FAIL, f"{ref} failed: {failure.get('message') or failure.get('reason')}", decisive=True
                )
        if condition(status, "Complete").get("status") == "True":
            return Measurement(PASS, f"{ref} is complete")
        return Measurement(NO_DATA, f"{ref} has not finished")
