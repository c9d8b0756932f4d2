"""The archive of earlier releases stays within its limits, and loses the least important part first."""

from __future__ import annotations

import random

from ansible_collections.progressive.delivery.plugins.module_utils._state import archive


def releases(count: int, template_bytes: int) -> list[archive.PastRelease]:
    noise = random.Random(1)
    return [
        archive.PastRelease(number, {"id": f"web-{number}"}, {"x": noise.randbytes(template_bytes).hex()}, {}, True)
        for number in range(count, 0, -1)
    ]


def test_it_keeps_the_newest_twenty_whole():
    many = releases(25, 1000)
    assert archive.unpack(archive.pack(many)) == many[:20]


def test_large_templates_cost_the_oldest_their_templates_and_not_their_place():
    large = releases(20, 50_000)
    packed = archive.pack(large)
    kept = archive.unpack(packed)
    assert len(packed) <= archive.MAX_BYTES
    assert [release.id for release in kept] == [release.id for release in large]
    assert (kept[:2], kept[-1].stable) == (large[:2], None)


def test_damage_is_told_from_emptiness():
    assert (archive.unpack(""), archive.unpack("not an archive")) == ([], None)
