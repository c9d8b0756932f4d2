"""What the tests of refusals share."""

from __future__ import annotations

from tests.support.app import ended
from tests.support.manifests import resource
from tests.support.waiting import wait_for


def refused(app, *expected, command="release", **variables):
    wait_for(app.quiet(), 30, "the controllers to stop writing")
    before = app.versions()
    with app.intercept() as proxy:
        run = app.run(command, **{"image": "shop:v2", "steps": [50], **variables}, kubeconfig=proxy.kubeconfig)
    message = ended(run, "refused")["message"]
    assert [text for text in expected if text not in message] == [], message
    assert proxy.writes == []
    assert app.versions() == before
    return message


def warnings_of(app, command="release", **variables) -> list[str]:
    """Those of a release that is not refused."""
    run = app.run(command, check_mode=True, **{"image": "shop:v2", "steps": [50], **variables})
    assert run.rc == 0, run.output
    return [line for line in run.output.splitlines() if line.startswith("[WARNING]")]


def warned(app, *expected, **variables) -> None:
    warnings = warnings_of(app, **variables)
    assert any(all(text in line for text in expected) for line in warnings), warnings


def unfollowable_policy(ns):
    """It selects the copy and not the original, so no twin can make up for it."""
    selector = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web"]}]}
    return resource("networking.k8s.io/v1", "NetworkPolicy", ns, "not-web", spec={"podSelector": selector})


def network_policy(ns, labels):
    return resource(
        "networking.k8s.io/v1", "NetworkPolicy", ns, "only-web", spec={"podSelector": {"matchLabels": labels}}
    )
