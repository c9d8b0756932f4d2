"""The labels by which controllers tell one revision's pods from another's. A pin is one of them in a selector."""

from __future__ import annotations

from .selectors import Labels

TEMPLATE_HASH = "pod-template-hash"  # on a Deployment's pods
REVISION_HASH = "controller-revision-hash"  # on those of every other kind
_KEYS = (TEMPLATE_HASH, REVISION_HASH)


def pin_in(selector: Labels) -> Labels:
    return {key: value for key, value in selector.items() if key in _KEYS}


def without_pin(selector: Labels) -> Labels:
    return {key: value for key, value in selector.items() if key not in _KEYS}
