"""Quantities, against the parser of Kubernetes' own Python client."""

from __future__ import annotations

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.utils import quantity

from ansible_collections.progressive.delivery.plugins.module_utils._model.quantities import parse_quantity
from tests.sandbox.processes import ROOT

SUFFIXES = ["", *"numkMGTPE", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "e3", "E-2"]


@given(st.from_regex(r"[+-]?([0-9]{1,6}(\.[0-9]{0,3})?|\.[0-9]{1,3})", fullmatch=True), st.sampled_from(SUFFIXES))
def test_it_agrees_with_the_client(number, suffix):
    assert parse_quantity(number + suffix) == quantity.parse_quantity(number + suffix)


@pytest.mark.parametrize("text", ["", "Mi", "1ki", "1 Gi", "1GB", "NaN", "1e", None])
def test_what_is_no_quantity_is_an_error(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(text)


def test_loading_the_modules_does_not_import_the_client():
    code = "import sys, ansible_collections.progressive.delivery.plugins.modules.rollout_begin; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT / ".cache", capture_output=True, text=True, check=True
    )
    assert "kubernetes" not in loaded.stdout.split()
