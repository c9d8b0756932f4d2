"""The primary strategy: a Deployment release with the roles swapped.

Stable is the lasting `-primary` copy, and the canary is the user's own Deployment. So `self.ref`, the Deployment that
a promotion rolls, is the primary, and the inherited code sees its template as the user would have written it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._errors import Drift, Refused
from .._model.documents import Json, dig, digest
from .._model.findings import MANAGE, Finding, Permission
from .._model.kinds import REPLICA_SET, SERVICE
from .._model.primary import SERVING, for_primary, primary_labels, turned, version_of
from .._model.references import redirected
from .._model.scope import LABEL, PIN, PRIMARY
from .._model.steps import Amount, Batch, Step
from .._model.templates import labels_of, same_version, with_restart_mark
from .._state.record import ABORTING, ENDPOINTS, HANDING_BACK
from .._state.release import Release
from . import deployment_status as status
from .autoscalers import find_autoscaler
from .base import Steering, Survey
from .deployment import Deployment
from .primary_canary import OriginalAsCanary
from .primary_configuration import PrimaryConfiguration, fingerprint
from .primary_copy import PrimaryCopy
from .primary_services import PrimaryServices

_ROLLOUT_SETTINGS = ("strategy", "minReadySeconds", "revisionHistoryLimit", "progressDeadlineSeconds")


class Primary(Deployment):
    strategies = (PRIMARY,)
    copy: OriginalAsCanary
    configuration: PrimaryConfiguration

    def __init__(self, release: Release) -> None:
        super().__init__(release)
        self.primary = PrimaryCopy(release)
        self.ref, self.copy = self.primary.ref, OriginalAsCanary(release)
        self.configuration = PrimaryConfiguration(release)

    @property
    def services(self) -> PrimaryServices:
        return PrimaryServices(self.release, self.primary.settings())

    def live(self) -> Json:
        super().live()
        if (item := self._original()) is None:
            raise Drift(f"{self.ref} has been deleted.")
        return item

    def stable_template(self, item: Json) -> Json:
        return self.version_in(self.primary.read() or item)

    def version_in(self, item: Json) -> Json:
        return version_of(item["spec"]["template"], self.ref.namespace, self.primary.settings().labels)

    def base_template(self, item: Json, stable: Json) -> Json:
        return dict(item["spec"]["template"])

    def owners_view(self, service: Json) -> Json:
        labels = labels_of(dig(self.copy.read(), "spec", "template", default={}))
        selector = turned(dig(service, "spec", "selector", default={}), primary_labels(labels), labels)
        return {**service, "spec": {**service["spec"], "selector": selector}}

    def applied(self, item: Json) -> str:
        """A fingerprint of the version that the user's objects describe."""
        template = item["spec"]["template"]
        configuration = {str(ref): fingerprint(live) for ref, live in self.configuration.applied(template).items()}
        return digest([with_restart_mark(template, {}), configuration])

    def pending(self, item: Json) -> bool:
        """Whether the user's objects describe another version than the primary runs."""
        template = item["spec"]["template"]
        if not same_version(template, self.stable_template(item)):
            return True
        return bool(self.configuration.changes(self.configuration.applied(template), self.record.number))

    def drift(self) -> str | None:
        record, template = self.record, super().live()["spec"]["template"]
        canary_ran = bool(record.traffic.reaches_canary or record.passed or record.gate)
        as_found = not canary_ran and _template_digest(template) == record.found
        if not (as_found or same_version(template, record.canary or {})):
            return f"Someone gave {self.release.ref} another pod template during the release."
        if astray := self.services.astray():
            return f"Someone turned {astray[0]} back to the pods of {self.release.ref.name}."
        return super().drift() or self.configuration.original_drift(canary_ran)

    def plan(self, survey: Survey) -> None:
        primary, settings = self.primary.read(), self.primary.settings()
        if primary is None or settings.stage != SERVING:
            raise Refused(f"{self.release.ref} has no primary that serves yet. Run primary_deployment first.")
        scope = self.record.scope
        scope.strategy, scope.isolation, scope.changed_labels = PRIMARY, LABEL, settings.labels
        scope.replicas, scope.autoscaler = status.size(primary), find_autoscaler(self.cluster, self.ref)
        self.record.found = _template_digest(survey.item["spec"]["template"])
        if same_version(survey.item["spec"]["template"], self.record.canary or {}):
            self.record.tried = self.applied(survey.item)

    def findings(self, survey: Survey, steps: Sequence[Step]) -> Iterator[Finding]:
        yield from super().findings(replace(survey, item=self.live()), steps)
        if dig(survey.item, "spec", "paused") or dig(survey.item, "spec", "strategy", "type") == "Recreate":
            yield Finding(
                f"{self.release.ref} is paused or has the Recreate strategy. Resume it, or use RollingUpdate."
            )
        if survey.wishes.isolation == PIN:
            yield Finding("A primary is kept apart by its labels, and needs no pin. Unset the isolation.")
        switched = any(route.ref.kind == SERVICE for route in self.record.scope.routes)
        if switched and any(step.traffic.weight not in (0, 100) or step.weight_follows_pods for step in steps):
            yield Finding("With no route a primary goes blue/green. Use steps such as [{pods: 100%, weight: 0}].")
        if not self.record.scope.routes:
            yield Finding(
                "Neither a route nor a Service of its own leads to this workload, so no traffic can be moved."
            )

    def permissions(self) -> list[Permission]:
        scalers = [Permission(ref.kind, ref.namespace, MANAGE) for ref in filter(None, [self.copy.autoscaler])]
        return super().permissions() + scalers

    def grow(self, batch: Batch) -> None:
        self.record.batch = batch  # before the first write, so that an abort knows to undo it
        self.configuration.give_to_canary()
        super().grow(batch)

    def promote(self, steering: Steering, write: bool) -> None:
        """An apply hook writes the user's objects. The primary is always ours to write."""
        if self.record.batch is None:
            self.grow(Batch(Amount(0)))
        super().promote(steering, write=True)

    def make_whole(self, steering: Steering) -> None:
        self.services.turn_to_primary()
        super().make_whole(steering)

    def remove(self) -> None:
        record = self.record
        self.services.turn_to_primary()
        if any(record.entry_for(self.services.ref(name)) for name in self.primary.settings().services):
            self.release.settle(ENDPOINTS)
        if record.stage == ABORTING:
            self.configuration.take_from_canary()
        super().remove()
        self.services.hand_over()
        self.primary.follow_size()
        self.copy.park()
        self.unmark_revisions(REPLICA_SET, self.copy.read())
        if record.stage == HANDING_BACK and (primary := self.primary.read()):
            self.primary.copy_autoscaler(refresh=True)
            self.services.ensure(primary)
            self.configuration.drop_unused()
            record.tried = ""

    def _original(self) -> Json | None:
        if (item := self.primary.read()) is None:
            return None
        return {**item, "spec": {**item["spec"], "template": self.version_in(item)}}

    def _baseline_template(self) -> Json:
        return redirected(self.record.stable, self.ref.namespace, self.primary.copies())

    def _give_new_template(self, item: Json) -> None:
        spec, original = item["spec"], super().live()["spec"]
        spec["template"] = self.version_in(item)
        super()._give_new_template(item)
        copies = self.configuration.copies_for(spec["template"])
        spec["template"] = for_primary(spec["template"], self.release.ref, self.record.scope.changed_labels, copies)
        for key in _ROLLOUT_SETTINGS:
            spec.pop(key, None)
        spec.update({key: original[key] for key in _ROLLOUT_SETTINGS if key in original})


def _template_digest(template: Json) -> str:
    return digest(with_restart_mark(template, {}))
