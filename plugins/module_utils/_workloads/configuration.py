"""The ConfigMaps and Secrets that a release changes.

The record holds names only. The new data is in a copy, which the canary uses and a promotion writes from. The old
data is in a backup, which an abort writes from and which stays for `undo`.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import replace

from .._cluster.client import Cluster
from .._errors import ApiError, Drift, Refused
from .._model import marks
from .._model.documents import Json, compact, dig, put
from .._model.findings import MANAGE, Finding, Permission
from .._model.kinds import DAEMON_SET, DEPLOYMENT, POD, STATEFUL_SET, Kind, Ref
from .._model.metadata import belongs_to
from .._model.references import redirected, references
from .._model.steps import CANARY
from .._model.templates import annotations_of, labels_of, same_version
from .._state.invocation import is_ours
from .._state.record import FINALISING, Record, Staged
from .._state.release import Release
from . import pods
from .cloning import clone_configuration

# Objects as they are to be, by the user's names for them.
Wanted = dict[Ref, Json]

_DATA = ("data", "binaryData")
# The cluster fills these in, so a copy would not work.
_ISSUED = ("kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token")
_POD_OWNERS = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET, Kind("batch/v1", "CronJob", "cronjobs"))


class Configuration:
    def __init__(self, release: Release) -> None:
        self._release, self._cluster, self._journal = release, release.cluster, release.journal

    @property
    def _record(self) -> Record:
        return self._release.record

    # Before the first write.

    def wanted(self, template: Json, given: Wanted) -> Wanted:
        """What a version consists of, given the documents that its template uses."""
        return {ref: item for ref, item in given.items() if tracked(item) and tracked(self._cluster.get(ref))}

    def serving(self, ref: Ref) -> Ref:
        """The object that stable pods read in place of this one."""
        return ref

    def changes(self, wanted: Wanted, number: int) -> list[Staged]:
        changes = []
        for ref, item in wanted.items():
            live = self._cluster.get(serving := self.serving(ref))
            if not same_data(live, item):
                copy = replace(ref, name=name_for(self._release, ref, CANARY))
                backup = replace(ref, name=name_for(self._release, ref, f"backup-{number}")) if live else None
                changes.append(Staged(ref, serving, copy, backup))
        return changes

    def findings(self, wanted: Wanted) -> Iterator[Finding]:
        record = self._record
        yield from absence_findings(self._cluster, record.canary or record.stable, record.workload.namespace, wanted)
        yield from replacement_findings(self._release, {s.original: wanted[s.original] for s in record.configuration})

    def permissions(self) -> list[Permission]:
        return [Permission(s.copy.kind, s.copy.namespace, MANAGE) for s in self._record.configuration]

    def is_staged(self, wanted: Wanted) -> bool:
        """Whether this is the configuration that the release is about."""
        record = self._record
        holders = {ref: self.serving(ref) for ref in wanted}
        for staged in record.configuration:
            if staged.original not in wanted:
                return False
            if self._cluster.get(staged.copy):
                holders[staged.original] = staged.copy
            elif record.open and not record.promoted:  # the run died before it made the copy
                del holders[staged.original]
        return all(same_data(self._cluster.get(holder), wanted[ref]) for ref, holder in holders.items())

    # Observing.

    @property
    def alone(self) -> bool:
        """Whether nothing else changes, so that no new template would replace the pods."""
        return bool(self._record.configuration) and same_version(self._record.stable, self._record.canary or {})

    def for_canary(self, template: Json) -> Json:
        names = {staged.original: staged.copy.name for staged in self._record.configuration}
        return redirected(template, self._release.ref.namespace, names)

    def drift(self) -> str | None:
        if self._cluster.check_mode:
            return None  # check mode does not carry Secret data from task to task, so there is nothing to compare
        for staged in self._record.configuration:
            for ref in filter(None, (staged.copy, staged.backup)):
                if self._cluster.get(ref) is None:
                    return f"{ref}, which the release needs, is gone."
            if not (self._holds(staged.serving, staged.backup) or self._holds(staged.serving, staged.copy)):
                return f"Someone changed {staged.serving} during the release."
        return None

    # Writing.

    def stage(self, wanted: Wanted) -> None:
        """Only a call that was given the data can do this. The backup comes first, so a copy implies one."""
        missing = [staged for staged in self._record.configuration if self._cluster.get(staged.copy) is None]
        for staged in missing:
            new = wanted.get(staged.original)
            if new is None or same_data(new, self._cluster.get(staged.serving)):
                raise Refused(
                    f"Release {self._record.id} lacks its copy of {staged.original}, and the record holds no data. "
                    "Give the same manifests again, or abort it."
                )
        for staged in missing:
            old, new = self._cluster.get(staged.serving), wanted[staged.original]
            if staged.backup and old and self._cluster.get(staged.backup) is None:
                self._journal.ensure(staged.backup, clone_configuration(old, marks.BACKUP_OF, staged.original))
            copy = clone_configuration(new, marks.COPY_OF, staged.original)
            if self._cluster.get(staged.original) is None:
                put(copy, "metadata", "annotations", marks.TO_CREATE, value=compact(_besides_data(new)))
            self._journal.ensure(staged.copy, copy)

    def promote(self, write: bool) -> None:
        """Without `write`, someone else gives stable the new data and we wait for that."""
        if not write:
            self._release.waiter.until("the new configuration", self._unapplied)
            return
        if drift := Configuration.drift(self):
            raise Drift(drift)
        for staged in self._record.configuration:
            self._give(staged, staged.serving)

    def restore(self) -> None:
        """Take the new data back from stable, where it was we who wrote it and it is still there."""
        for staged in self._record.configuration:
            self._take_back(staged, staged.serving)

    def return_ownership(self) -> None:
        for staged in self._record.configuration:
            self._journal.return_ownership(staged.original)
            self._journal.return_ownership(staged.serving)

    def close(self) -> None:
        """After a promotion its backups take the place of the last one's. Nothing outlives an abort."""
        record = self._record
        if record.stage != FINALISING:
            return
        for staged in record.configuration:
            if staged.original in record.created:
                self._journal.give_to_user(staged.original)
            for ref in (staged.serving, staged.backup):
                if ref in record.created:
                    self._journal.keep(ref)
        current = [staged.backup for staged in record.configuration]
        for staged in record.previous_configuration:
            if staged.backup and staged.backup not in current:
                self._discard(staged.backup)
        record.previous_configuration = [staged for staged in record.configuration if staged.backup]

    def _holds(self, ref: Ref, source: Ref | None) -> bool:
        return same_data(self._cluster.get(ref), self._cluster.get(source) if source else None)

    def _unapplied(self) -> str | None:
        behind = [
            staged.serving for staged in self._record.configuration if not self._holds(staged.serving, staged.copy)
        ]
        return f"{behind[0]} has not been given the new data yet" if behind else None

    def _give(self, staged: Staged, target: Ref) -> None:
        if (copy := self._cluster.get(staged.copy)) is None:
            raise Drift(f"{staged.copy}, which the release needs, is gone.")
        if self._cluster.get(target):
            self._journal.overwrite(target, lambda item: set_data(item, copy))
            return
        body = clone_configuration(copy, marks.COPY_OF, staged.original)
        if target == staged.original:
            body.update(json.loads(annotations_of(copy).get(marks.TO_CREATE, '{"metadata": {}}')))
        self._journal.ensure(target, body)

    def _take_back(self, staged: Staged, target: Ref) -> None:
        if target in self._record.created:
            if target == staged.original and self._taken_up(staged):
                self._journal.give_to_user(target)
            else:
                self._journal.delete(target)
            return
        if self._cluster.get(target) is None:
            return
        if not self._record.entry_for(target):
            if target == staged.serving and self._holds(target, staged.copy):
                self._release.invocation.warn(
                    f"Someone else gave {target} the new data. It is kept: apply the old again."
                )
            return
        copy, backup = self._cluster.get(staged.copy), self._cluster.get(staged.backup) if staged.backup else None
        if backup is None:
            self._release.invocation.warn(f"There is no backup of {target}, so it keeps the new data.")
            return

        def mutate(item: Json) -> None:
            if copy is None or same_data(item, copy):
                set_data(item, backup)
            elif not same_data(item, backup):
                self._release.invocation.warn(f"Someone else changed {target} during the release. Their data is kept.")

        self._journal.overwrite(target, mutate)

    def _taken_up(self, staged: Staged) -> bool:
        """Whether the user has put their own data in an object that we made, or applied a template that needs it."""
        ref = staged.original
        template = dig(self._cluster.get(self._release.ref), "spec", "template", default={})
        theirs = not any(same_version(template, known or {}) for known in (self._record.stable, self._record.canary))
        other_data = self._cluster.get(staged.copy) is not None and not self._holds(ref, staged.copy)
        return other_data or (theirs and ref in references(template, ref.namespace))

    def _discard(self, backup: Ref) -> None:
        try:
            self._journal.delete(backup)
        except ApiError as error:
            if error.status != 403:
                raise
            self._release.invocation.warn(f"{backup} is no longer needed, and this account may not delete it.")


def _besides_data(manifest: Json) -> Json:
    """What it takes to create the user's object. kubectl's annotation would repeat the data."""
    annotations = {key: text for key, text in annotations_of(manifest).items() if not key.startswith("kubectl.")}
    metadata = {"labels": labels_of(manifest), "annotations": annotations}
    return {"metadata": metadata, "immutable": manifest.get("immutable")}


def data_of(item: Json | None) -> Json:
    return {field: item[field] for field in _DATA if item and item.get(field)}


def same_data(one: Json | None, other: Json | None) -> bool:
    """An absent object differs from an empty one."""
    return (one is None) == (other is None) and data_of(one) == data_of(other)


def set_data(item: Json, source: Json) -> None:
    for field in _DATA:
        item.pop(field, None)
    item.update(data_of(source))


def tracked(item: Json | None) -> bool:
    annotations = annotations_of(item or {})
    ours, flaggers = annotations.get(marks.TRACK, ""), annotations.get("flagger.app/config-tracking", "")
    opted_out = str(ours).lower() == "false" or str(flaggers).startswith("disable")
    return not opted_out and dig(item, "type") not in _ISSUED


def name_for(release: Release, ref: Ref, suffix: str) -> str:
    """`<name>-<suffix>`. Where that is taken, as by another workload's copy, the workload's name goes between."""
    short = marks.suffixed(ref.name, suffix)
    holder = release.cluster.get(replace(ref, name=short))
    if holder is None or is_ours(holder, release.ref):
        return short
    return marks.suffixed(f"{ref.name}-{release.ref.name}", suffix)


def absence_findings(cluster: Cluster, template: Json, namespace: str, given: Collection[Ref]) -> Iterator[Finding]:
    for ref, required in references(template, namespace).items():
        try:
            absent = required and ref not in given and cluster.get(ref) is None
        except ApiError as error:
            if error.status != 403:
                raise
            continue  # a release that does not change it needs no right to read it
        if absent:
            yield Finding(f"The pods need {ref}, which does not exist. Create it, or mark the reference optional.")


def replacement_findings(release: Release, replacements: dict[Ref, Json]) -> Iterator[Finding]:
    """Why these objects of the user's cannot be given this data."""
    advice = "Give the new one another name."
    existing = {ref: live for ref in replacements if (live := release.cluster.get(ref))}
    changing = [ref for ref, live in existing.items() if not same_data(live, replacements[ref])]
    for ref in changing:
        if existing[ref].get("immutable"):
            yield Finding(f"{ref} is immutable, so it cannot be replaced. {advice}")
        if existing[ref].get("type") != replacements[ref].get("type"):
            yield Finding(f"The type of {ref} cannot change. {advice}")
    others = list(_other_templates(release)) if changing else []
    for ref in changing:
        if user := next((name for name, template in others if ref in references(template, ref.namespace)), None):
            yield Finding(f"{ref} is also used by {user}, which would get the change unchecked. {advice}")


def _other_templates(release: Release) -> Iterator[tuple[str, Json]]:
    cluster, workload = release.cluster, release.ref
    for kind in _POD_OWNERS:
        try:
            items = cluster.select(kind, workload.namespace)
        except ApiError as error:
            if error.status != 403:
                raise
            continue  # their running pods still show below
        for item in items:
            name = item["metadata"]["name"]
            if (kind, name) != (workload.kind, workload.name) and not is_ours(item, workload):
                spec = dig(item, "spec", "jobTemplate", "spec", default=item["spec"])
                yield f"{kind.name} {name}", spec["template"]
    own = cluster.get(workload)
    for pod in pods.alive(cluster.select(POD, workload.namespace)):
        if own and not belongs_to(pod, own) and marks.SIDE not in labels_of(pod):
            yield f"Pod {pod['metadata']['name']}", pod
