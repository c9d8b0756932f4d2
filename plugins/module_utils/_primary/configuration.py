"""Configuration under the primary strategy: stable reads persistent copies, and the canary the user's own objects."""

from __future__ import annotations

from dataclasses import replace

from .._model import marks
from .._model.configuration import Wanted, fingerprint, same_data, set_data, tracked
from .._model.documents import Json
from .._model.kinds import Ref
from .._model.references import references
from .._model.scope import PRIMARY
from .._state.record import Staged
from .._state.release import Release
from .._workloads.backups import ref_for
from .._workloads.cloning import clone_configuration
from .._workloads.configuration import Configuration
from .deployments import PrimaryDeployment


class PrimaryConfiguration(Configuration):
    def __init__(self, release: Release) -> None:
        super().__init__(release)
        self._primary = PrimaryDeployment(release)

    def applied(self, template: Json) -> Wanted:
        """The user's objects that the template uses, as they are now."""
        if not self._primary.settings().track_config:
            return {}
        found = {ref: self._cluster.get(ref) for ref in references(template, self._release.ref.namespace)}
        return {ref: item for ref, item in found.items() if item and tracked(item)}

    def wanted(self, template: Json, given: Wanted) -> Wanted:
        followed = super().wanted(template, given) if self._primary.settings().track_config else {}
        return {**self.applied(template), **followed}

    def serving(self, ref: Ref) -> Ref:
        name = self._primary.copies().get(ref)
        return replace(ref, name=name) if name else ref_for(self._release, ref, PRIMARY)

    def changes(self, wanted: Wanted, number: int) -> list[Staged]:
        changes = super().changes(wanted, number)
        return [replace(staged, found=fingerprint(self._cluster.get(staged.original))) for staged in changes]

    def for_canary(self, template: Json) -> Json:
        return template

    def copies_for(self, template: Json) -> dict[Ref, str]:
        """The copies that the primary is to read when it runs this template."""
        return {ref: self.serving(ref).name for ref in self.applied(template)}

    def opted_out(self) -> list[Ref]:
        """The objects that opted out after the primary was given a copy."""
        return [ref for ref in self._primary.copies() if not tracked(self._cluster.get(ref))]

    def original_drift(self, canary_ran: bool) -> str | None:
        """The canary must go on reading just what a promotion would copy."""
        if self._cluster.check_mode:
            return None
        record = self._record
        changing = {staged.original: staged for staged in record.configuration}
        for ref, item in self.applied(record.canary or {}).items():
            staged = changing.get(ref)
            as_found = staged and not canary_ran and staged.found == fingerprint(item)
            if not (as_found or self._holds(ref, staged.copy if staged else self.serving(ref))):
                return f"Someone changed {ref} during the release."
        return None

    def give_to_canary(self) -> None:
        """Write what came in manifests. What the user applied is there already."""
        for staged in self._record.configuration:
            self._give(staged, staged.original)

    def take_from_canary(self) -> None:
        for staged in self._record.configuration:
            self._take_back(staged, staged.original)

    def copy_to_primary(self, template: Json) -> dict[Ref, str]:
        """For a primary that is about to be made."""
        copies = self.copies_for(template)
        for ref, item in self.applied(template).items():
            copy = replace(ref, name=copies[ref])
            if not same_data(self._cluster.get(copy), item):
                self._journal.delete(copy)  # from an earlier attempt
                self._journal.ensure(copy, clone_configuration(item, marks.COPY_OF, ref), persistent=True)
        return copies

    def promoted(self) -> Wanted:
        """What the primary reads, by the user's names, wherever their objects now hold something else."""
        copies = {ref: self._cluster.get(replace(ref, name=name)) for ref, name in self._primary.copies().items()}
        return {ref: copy for ref, copy in copies.items() if copy and not same_data(self._cluster.get(ref), copy)}

    def give_back(self, ref: Ref, copy: Json) -> None:
        if self._cluster.get(ref):
            self._journal.overwrite(ref, lambda item: set_data(item, copy))
        else:
            self._journal.ensure(
                ref, {**clone_configuration(copy, marks.COPY_OF, ref), "metadata": {}}, persistent=True
            )
        self._journal.give_to_user(ref)

    def drop_unused(self) -> None:
        """After a promotion: the copies that only the old version read."""
        used = self._primary.copies()
        for ref in references(self._record.stable, self._release.ref.namespace):
            if ref not in used and self._primary.settings().track_config:
                self._journal.delete(self.serving(ref))
