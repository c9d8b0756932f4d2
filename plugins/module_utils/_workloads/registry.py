"""Every workload kind. Shipped modules carry only what is imported statically, so this is a plain list."""

from __future__ import annotations

from .._cluster.client import Cluster
from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json
from .._model.kinds import Kind, Ref
from .._state.release import Release
from .advanced_daemonset import AdvancedDaemonSet
from .advanced_statefulset import AdvancedStatefulSet
from .base import Workload
from .cloneset import CloneSet
from .daemonset import DaemonSet
from .deployment import Deployment
from .primary import Primary
from .statefulset import StatefulSet

WORKLOADS: tuple[type[Workload], ...] = (
    Deployment,
    Primary,
    StatefulSet,
    DaemonSet,
    CloneSet,
    AdvancedStatefulSet,
    AdvancedDaemonSet,
)


def namespace_of(cluster: Cluster, options: Json) -> str:
    namespace = values.optional(values.object_name, options, "namespace") or cluster.transport.connection.namespace
    if not namespace:
        raise InvalidInput("No namespace was given, and these credentials have no default one. Set rollout_namespace.")
    return namespace


def workload_ref(cluster: Cluster, options: Json) -> Ref:
    """`name` may also be spelt as kubectl does: `deployment/web`."""
    if values.unset(options.get("name")):
        raise InvalidInput("No workload was named. Set rollout_workload, such as web or deployment/web.")
    spelling, _slash, name = values.text(options["name"], "workload").rpartition("/")
    kind = _kind(cluster, (spelling.strip() or values.optional(values.text, options, "kind") or "deployment").lower())
    return Ref(kind, namespace_of(cluster, options), values.object_name(name, "workload"))


def workload_for(release: Release, strategy: str | None) -> Workload:
    drivers = _drivers(release.ref.kind)
    for driver in drivers:
        if strategy is None or strategy in driver.strategies:
            return driver(release)
    offered = [name for driver in drivers for name in driver.strategies]
    raise InvalidInput(f"strategy: a {release.ref.kind.name} cannot use {strategy}. Use {' or '.join(offered)}.")


def title(ref: Ref) -> str:
    """As `rollout_workload` takes it."""
    return f"{_drivers(ref.kind)[0].spellings[0]}/{ref.name}"


def _drivers(kind: Kind) -> list[type[Workload]]:
    if not (drivers := [driver for driver in WORKLOADS if kind in driver.kinds]):
        raise InvalidInput(f"The release of a {kind.resource} needs a newer version of this collection. Upgrade it.")
    return drivers


def _kind(cluster: Cluster, spelling: str) -> Kind:
    for driver in WORKLOADS:
        names = {*driver.spellings}
        for kind in driver.kinds:
            version = kind.api_version.rpartition("/")[2]
            for name in (kind.name.lower(), kind.plural):
                names |= {f"{name}.{kind.group}", f"{name}.{version}.{kind.group}"}
        if spelling in names:
            for kind in driver.kinds:
                if kind.group == "apps" or cluster.serves(kind):
                    return kind
            raise InvalidInput(f"workload: this cluster does not serve {driver.kinds[0].resource}.")
    known = [driver.spellings[0] for driver in WORKLOADS]
    raise InvalidInput(f"workload: the kind {spelling!r} cannot be released. {values.did_you_mean(spelling, {*known})}")
