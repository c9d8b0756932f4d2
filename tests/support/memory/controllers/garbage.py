"""The garbage collector."""

from __future__ import annotations

from tests.support.memory.store import Store


def collect_garbage(store: Store) -> None:
    objects = store.everything()
    uids = {item["metadata"]["uid"] for item in objects}
    for item in objects:
        owners = item["metadata"].get("ownerReferences")
        if owners and not any(owner["uid"] in uids for owner in owners):
            store.delete(item)
