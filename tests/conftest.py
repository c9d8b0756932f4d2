"""Settings for every test."""

from __future__ import annotations

import pytest
from hypothesis import settings

# Helpers that assert should explain their failures as the tests themselves do.
pytest.register_assert_rewrite("tests.support")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
