"""Random documents for property tests. They have few keys, so that two of them overlap, and no nulls."""

from __future__ import annotations

from hypothesis import strategies as st

_KEYS = st.sampled_from("abc")
_LEAVES = st.integers(0, 2) | st.sampled_from(["", "x"]) | st.lists(st.integers(0, 2), max_size=2)
DOCUMENTS = st.dictionaries(_KEYS, st.recursive(_LEAVES, lambda inner: st.dictionaries(_KEYS, inner), max_leaves=6))
