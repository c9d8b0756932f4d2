"""What Helm's upgrade would do that the release before it cannot stage."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils._commands.drivers import WORKLOADS
from ...module_utils._errors import Refused
from ...module_utils._input.version import parse_manifests, title
from ...module_utils._model.documents import Json, dig
from ...module_utils._model.findings import HELM_HOOKS, UNSTABLE_CHART, UNSTAGED

_KINDS = {kind.name for driver in WORKLOADS for kind in driver.kinds}


def findings(rendered: Json, again: Json, deployed: Json, namespace: str) -> dict[str, str]:
    """Each by the word that accepts it. The arguments are Helm's releases."""
    first, second, old = (parse_manifests(each["manifest"], "helm") for each in (rendered, again, deployed))
    found = {}
    if unstable := [title(manifest) for manifest in first if manifest not in second]:
        found[UNSTABLE_CHART] = (
            f"The chart renders {', '.join(unstable)} differently each time, so the upgrade would not apply what was "
            "released. Give what it generates as a value, or have it `lookup` what exists."
        )
    if hooks := [hook for hook in rendered.get("hooks") or [] if "pre-upgrade" in hook["events"]]:
        found[HELM_HOOKS] = (
            "The chart has pre-upgrade hooks, which would run only after the traffic has moved: "
            f"{', '.join(' '.join((hook['kind'], hook['name'])) for hook in hooks)}. "
            "Do their work first, as in a pre_release hook."
        )
    before, after = _workloads(old, namespace), _workloads(first, namespace)
    acts = [f"delete {key[0]} {key[2]}" for key in before if key not in after]
    elsewhere = [key for key in before if key[1] != namespace and after.get(key, before[key]) != before[key]]
    if acts := [*acts, *(f"roll {kind} {place}/{name}" for kind, place, name in elsewhere)]:
        found[UNSTAGED] = f"The upgrade would {' and '.join(acts)}, with no steps or checks."
    return found


def judge(release: str, found: dict[str, str], ignore: Collection[str]) -> None:
    lines = [f"\n- {text} To accept this: rollout_ignore={word}." for word, text in found.items() if word not in ignore]
    if lines:
        raise Refused(f"Refused for the Helm release {release}; nothing was changed:{''.join(lines)}", "preflight")


def _workloads(manifests: list[Json], namespace: str) -> dict[tuple[str, str, str], Json]:
    """Their pod templates, by kind, namespace and name."""
    return {
        (each["kind"], dig(each, "metadata", "namespace") or namespace, dig(each, "metadata", "name")): template
        for each in manifests
        if each["kind"] in _KINDS and (template := dig(each, "spec", "template"))
    }
