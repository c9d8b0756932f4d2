"""Keeping the record in a ConfigMap, by compare-and-swap."""

from __future__ import annotations

import json

from .._cluster.client import Cluster
from .._errors import ApiError, ClaimLost, RecordChanged, Refused
from .._model import marks
from .._model.codec import as_text, decode
from .._model.documents import Json, dig, merged
from .._model.kinds import CONFIG_MAP, Ref
from .._model.templates import labels_of
from .record import Record

MAX_BYTES = 1_000_000  # a ConfigMap holds 1 MiB


def record_ref(workload: Ref) -> Ref:
    return Ref(CONFIG_MAP, workload.namespace, f"{marks.owner_of(workload)}-rollout")


def parse_record(config_map: Json) -> Record:
    name = f"ConfigMap {config_map['metadata']['namespace']}/{config_map['metadata']['name']}"
    if marks.RECORD not in labels_of(config_map):
        raise Refused(f"{name} is not a release record, and the record needs that name. Rename it.")
    try:
        if int(config_map["data"]["format"]) > marks.FORMAT:
            raise Refused(f"{name} was written by a newer version of this collection. Upgrade the collection.")
        return decode(Record, json.loads(config_map["data"]["release"]))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Refused(f"The record {name} is damaged. Delete it, then run progressive.delivery.abort.") from None


def parse_own_record(config_map: Json) -> Record:
    """A restore or a clone may have brought a record here that would act on objects elsewhere."""
    record, metadata = parse_record(config_map), config_map["metadata"]
    if (place := Ref(CONFIG_MAP, metadata["namespace"], metadata["name"])) != record_ref(record.workload):
        raise Refused(
            f"{place} is a copy of the record of {record.workload}. Delete it. If a release was copied with it, "
            "then run progressive.delivery.abort here.",
            "misplaced_record",
        )
    return record


def stored_form(record: Record) -> Json:
    # An earlier version would make the pods without their twins.
    number = marks.FORMAT if record.scope.twins else marks.FIRST_FORMAT
    # The run stands apart so that a wait can check its claim without parsing the rest.
    return {"format": str(number), "run": record.claim.run, "release": as_text(record)}


def _our_keys(config_map: Json | None) -> Json:
    """A later version may keep more beside them, which a save leaves alone."""
    return {key: dig(config_map, "data", key) for key in ("format", "run", "release")}


class Store:
    def __init__(self, cluster: Cluster, workload: Ref, run: str) -> None:
        self.ref = record_ref(workload)
        self._cluster, self._workload, self._run = cluster, workload, run
        self._seen: Json | None = None

    def load(self) -> Record:
        self._seen = self._cluster.fetch(self.ref)
        return parse_own_record(self._seen) if self._seen else Record(self._workload)

    def save(self, record: Record, metadata: Json) -> bool:
        """Whether there was anything to write. A write that lands also proves that the claim is still ours."""
        data = stored_form(record)
        while len(data["release"]) > MAX_BYTES and record.history:
            del record.history[: len(record.history) // 2 + 1]
            data = stored_form(record)
        changed = _our_keys(self._seen) != data
        while _our_keys(self._seen) != data:
            try:
                self._seen = self._write(data, metadata)
            except ApiError as error:
                if error.status != 409 and not (error.status == 404 and self._seen):
                    raise
                current = self._cluster.fetch(self.ref)
                # Our own write may have landed with its answer lost. A deleted record is written again.
                if current and _our_keys(current) not in (data, _our_keys(self._seen)):
                    raise self._overtaken(current) from None
                self._seen = current
        return changed

    def check(self, fresh: bool = False) -> bool:
        """Raise if another run has claimed the record since we read it. False if someone has deleted it."""
        current = self._cluster.fetch(self.ref) if fresh else self._cluster.get(self.ref)
        if current and dig(current, "data", "run") != dig(self._seen, "data", "run"):
            raise self._overtaken(current)
        if deleted := bool(self._seen and not current):
            self._seen = None  # so that the next save writes it again
        return not deleted

    def _write(self, data: Json, users_metadata: Json) -> Json:
        if self._seen:
            metadata = {**users_metadata, "resourceVersion": self._seen["metadata"]["resourceVersion"]}
            return self._cluster.patch(self.ref, {"metadata": metadata, "data": data})
        ours = {"name": self.ref.name, "namespace": self.ref.namespace, "labels": {marks.RECORD: "true"}}
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": merged(users_metadata, ours), "data": data}
        return self._cluster.create(self.ref, body)

    def _overtaken(self, current: Json) -> Exception:
        record = parse_record(current)
        if self._run in record.claim.replaced and dig(self._seen, "data", "run") == self._run:
            return replaced(record)
        return RecordChanged(f"Other runs keep changing the release of {self._workload}. Try again.")


def replaced(record: Record) -> ClaimLost:
    by = f" by {record.claim.user}" if record.claim.user else ""
    return ClaimLost(
        f"A newer run{by} took over release {record.id}, so this one stops. See progressive.delivery.status."
    )
