"""The Deployment that replaces an Argo Rollout."""

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.module_utils._model.argo import POD_HASH, deployment_for

POD = {"containers": [{"name": "web", "image": "shop:v1"}]}


def rollout(**spec):
    own = {
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web"}}, "spec": POD},
    }
    return {"metadata": {"name": "web"}, "spec": {**own, **spec}}


def test_what_the_rollout_leaves_unset_stays_unset():
    given = rollout(strategy={"canary": {"steps": [{"setWeight": 20}]}}, paused=True, rollbackWindow={"revisions": 2})
    assert deployment_for(given) == {"apiVersion": "apps/v1", "kind": "Deployment", **rollout()}


def test_size_and_pace_are_kept_even_where_they_are_zero():
    given = rollout(replicas=0, minReadySeconds=5, strategy={"canary": {"maxSurge": "50%", "maxUnavailable": "0"}})
    spec = deployment_for(given)["spec"]
    assert (spec["replicas"], spec["minReadySeconds"]) == (0, 5)
    assert spec["strategy"]["rollingUpdate"] == {"maxSurge": "50%", "maxUnavailable": 0}


@pytest.mark.parametrize(("style", "stable"), [("canary", "stableMetadata"), ("blueGreen", "activeMetadata")])
def test_pods_keep_the_labels_of_the_stable_role(style, stable):
    given = rollout(strategy={style: {stable: {"labels": {"role": "live"}}}})
    assert deployment_for(given)["spec"]["template"]["metadata"] == {"labels": {"app": "web", "role": "live"}}
    assert given["spec"]["template"]["metadata"] == {"labels": {"app": "web"}}


def test_argos_marks_and_the_servers_fields_are_left_out():
    given = rollout()
    given["metadata"].update(uid="1", labels={"team": "a"}, annotations={"rollout.argoproj.io/revision": "3"})
    given["spec"]["template"]["metadata"]["labels"][POD_HASH] = "abc"
    made = deployment_for(given)
    assert made["metadata"] == {"name": "web", "labels": {"team": "a"}}
    assert made["spec"]["template"]["metadata"]["labels"] == {"app": "web"}


@pytest.mark.parametrize("field", ["selector", "template"])
def test_a_missing_part_is_named(field):
    with pytest.raises(InvalidInput, match=f"no spec.{field}"):
        deployment_for(rollout(**{field: None}))
