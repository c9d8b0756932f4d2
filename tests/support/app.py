"""A user's application in a namespace of its own, and what the tests ask about it."""

from __future__ import annotations

import contextlib
import copy
import json
import secrets
from collections.abc import Callable, Iterator, Sequence

from tests.sandbox import Sandbox
from tests.support import manifests
from tests.support.api import Api
from tests.support.direct import DirectRun, Modules, run_direct
from tests.support.fault_proxy import FaultProxy
from tests.support.load import Load, Tally, sample, wait_until_routed
from tests.support.playbook import PlaybookRun, RunningPlaybook, run_playbook, start_playbook
from tests.support.waiting import wait_for, wait_rolled_out

BEHAVIOUR = "sandbox.test/behaviour"
OWNER = "progressive.delivery/owner"
RECORD = "progressive.delivery/record"
# For tests that count failed requests. The sandbox's router lags by 0.5 s, and by more on a busy machine.
SAFE_SETTLE = 3
SAFE_DRAIN = SAFE_SETTLE + 1  # a deleted pod must outlast the same lag, and its EndpointSlice's
# What goes on costing the router or the controllers time after a test.
BUSY_KINDS = (
    *("HTTPRoute", "GRPCRoute", "Ingress", "IngressRoute", "TraefikService", "VirtualRouter"),
    *("IngressRouteTCP", "TLSRoute"),
    *("HorizontalPodAutoscaler", "Service", "Deployment", "StatefulSet", "DaemonSet"),
    *(f"apps.kruise.io/v1beta1/{kind}" for kind in ("CloneSet", "StatefulSet", "DaemonSet")),
)


@contextlib.contextmanager
def temporary_namespace(api: Api) -> Iterator[str]:
    name = f"test-{secrets.token_hex(4)}"
    api.create(manifests.namespace(name))
    try:
        yield name
    finally:
        # The namespace stays until the sandbox goes: deleting one takes hundreds of API calls.
        for kind in filter(api.serves, BUSY_KINDS):
            api.delete_all(kind, name)


class App:
    """`play` runs the real ansible-playbook. `run` makes the same module calls from this process."""

    def __init__(self, sandbox: Sandbox, namespace: str) -> None:
        self.sandbox, self.api, self.namespace = sandbox, sandbox.api, namespace
        self.host = f"{namespace}.test"
        self.kind, self.name = "Deployment", "web"
        self.variables = {"namespace": namespace, "workload": "web", "pause": 0, "settle": 0, "wait_timeout": 60}
        self.variables["start_grace"] = 0
        self.originals: dict = {}

    def install(self, *objects: dict) -> App:
        """Apply as a user's tool would, wait for the workloads, and remember what the objects look like."""
        for item in objects:
            self.api.apply(item, manager="owner", force=True)
        for item in objects:
            if item["apiVersion"] == "apps/v1":
                wait_rolled_out(self.api, self.namespace, item["metadata"]["name"], item["kind"])
        return self.remember()

    def install_web(self, *others: dict, route: bool = True, service: bool = True, **deployment: object) -> App:
        """The usual three: a Deployment, a Service and an HTTPRoute, all called web."""
        objects = [manifests.deployment(self.namespace, **deployment)]
        objects += [manifests.service(self.namespace)] * service
        objects += [manifests.http_route(self.namespace)] * (route and service)
        return self.install(*objects, *others)

    def remember(self) -> App:
        self.originals = self.api.snapshot(self.namespace)
        return self

    def get(self, kind: str, name: str = "web") -> dict | None:
        return self.api.get(kind, self.namespace, name)

    def patch(self, kind: str, name: str, body: dict, **keywords: object) -> dict:
        return self.api.patch(kind, self.namespace, name, body, **keywords)

    def rollout_variables(self, **variables: object) -> dict:
        """None leaves a variable out."""
        merged = {**self.variables, **variables}
        return {f"rollout_{name}": value for name, value in merged.items() if value is not None}

    def play(
        self, playbook: object, args: Sequence[str] = (), env: dict | None = None, **variables: object
    ) -> PlaybookRun:
        return run_playbook(playbook, self.rollout_variables(**variables), args, env)

    def start(
        self, playbook: object, args: Sequence[str] = (), env: dict | None = None, **variables: object
    ) -> RunningPlaybook:
        return start_playbook(playbook, self.rollout_variables(**variables), args, env)

    def run(self, command: str, check_mode: bool = False, **variables: object) -> DirectRun:
        return run_direct(command, self.rollout_variables(**variables), check_mode)

    def modules(self, **defaults: object) -> Modules:
        return Modules(
            **{"namespace": self.namespace, "name": self.variables["workload"], "wait_timeout": 60, **defaults}
        )

    def intercept(self) -> FaultProxy:
        """For code that serves the cluster in memory too, which has its own kind of proxy."""
        return FaultProxy(self.sandbox)

    def wait_at(self, steps: object, **variables: object) -> dict:
        """Release shop:v2 through these steps, and leave it waiting after the last."""
        steps = steps if isinstance(steps, list) else [steps]
        run = self.run("release", **{"image": "shop:v2", "steps": steps, "until_step": len(steps), **variables})
        return ended(run, "waiting")

    def load(self, **keywords: object) -> Load:
        wait_until_routed(self.sandbox, self.host)
        return Load(self.sandbox, self.host, **keywords)

    def sample(self, count: int = 200, **keywords: object) -> Tally:
        return sample(self.sandbox, self.host, count, **keywords)

    def await_share(self, version: str, percent: float, **keywords: object) -> None:
        """Wait out the router's lag, until no request fails and the share is within 3 points."""

        def reached() -> bool:
            tally = self.sample(**keywords)
            return not tally.failed and abs(tally.share(version) - percent) <= (3 if 0 < percent < 100 else 0)

        wait_for(reached, 30, f"{percent}% of the answers from {version}")

    def image(self) -> str:
        return self.get(self.kind, self.name)["spec"]["template"]["spec"]["containers"][0]["image"]

    def pods(self, image: str | None = None) -> list[dict]:
        pods = [pod for pod in self.api.list("Pod", self.namespace) if "deletionTimestamp" not in pod["metadata"]]
        return [pod for pod in pods if image in (None, pod["spec"]["containers"][0]["image"])]

    def await_rolled_out(self) -> None:
        wait_rolled_out(self.api, self.namespace, self.name, self.kind)

    def break_pods(self, image: str, count: int | None = None) -> None:
        """Make running pods of this image crash."""
        for pod in self.pods(image)[:count]:
            self.break_pod(pod)

    def break_pod(self, pod: dict) -> None:
        self.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {BEHAVIOUR: "crash"}}})

    def quiet(self) -> Callable[[], bool]:
        """A condition that holds once nothing in the namespace has changed for a few looks."""
        looks = []
        return lambda: looks.append(self.api.snapshot(self.namespace)) or looks[-3:] == [looks[-1]] * 3

    def record(self) -> dict:
        (stored,) = self.api.list("ConfigMap", self.namespace, RECORD)
        return json.loads(stored["data"]["release"])

    def versions(self) -> dict:
        """The version of every object in the namespace, to show that nothing was written."""
        objects = [*self.api.snapshot(self.namespace).items()]
        events = [event for event in self.api.list("Event", self.namespace) if event["reason"].startswith("Rollout")]
        objects += [(("Event", event["metadata"]["name"]), event) for event in events]
        return {key: version_of(item) for key, item in objects}

    def assert_clean(self, image: str) -> None:
        """Only the record is left, and the user's objects and their owners are as they were, but for the image."""
        expected = copy.deepcopy(self.originals)
        for (kind, name), item in expected.items():
            if (kind, name) == (self.kind.rpartition("/")[2], self.name):
                item["spec"]["template"]["spec"]["containers"][0]["image"] = image
        assert users_view(self.api.snapshot(self.namespace)) == users_view(expected)

    def assert_nothing_left(self) -> None:
        """For when others have changed the user's objects: no object or mark of ours remains but the record."""
        view = users_view(self.api.snapshot(self.namespace))
        assert [key for key, item in view.items() if "progressive.delivery" in json.dumps(item)] == []


def owners_of(item: dict) -> list[dict]:
    """Its managedFields, without those of its status."""
    return [entry for entry in item["metadata"].get("managedFields", []) if entry.get("subresource") != "status"]


def version_of(item: dict) -> str | dict:
    """The resourceVersion or, where a controller may move that at any time by writing a status, all the rest."""
    if "spec" not in item:  # only a kind with a spec has a status
        return item["metadata"]["resourceVersion"]
    metadata = {**item["metadata"], "resourceVersion": None, "managedFields": owners_of(item)}
    return {**item, "status": None, "metadata": metadata}


def users_view(snapshot: dict) -> dict:
    """A snapshot without the record and without what controllers write."""
    view = {}
    for key, item in copy.deepcopy(snapshot).items():
        metadata = item["metadata"]
        if RECORD in metadata.get("labels", {}) or key == ("ConfigMap", "kube-root-ca.crt"):
            continue
        annotations = metadata.setdefault("annotations", {})
        for name in ("deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"):
            annotations.pop(name, None)
        for name in ("resourceVersion", "generation"):
            metadata.pop(name, None)
        owners = owners_of(item)
        metadata["managedFields"] = {(entry["manager"], entry["operation"]): entry["fieldsV1"] for entry in owners}
        metadata["managedFields"] = {" ".join(owner): fields for owner, fields in metadata["managedFields"].items()}
        item.pop("status", None)
        view[key] = item
    return view


def ended(run: PlaybookRun | DirectRun, phase: str, succeeded: bool | None = None) -> dict:
    """Assert a run's phase and exit code, and return its result. An abort that was asked for needs `succeeded`."""
    if succeeded is None:
        succeeded = phase in ("promoted", "unchanged", "waiting", "adopted")
    assert (run.result["phase"], run.rc == 0) == (phase, succeeded), run.output
    return run.result
