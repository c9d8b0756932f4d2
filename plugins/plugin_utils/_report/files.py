"""`rollout_report`: one file for all the releases of a run."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...module_utils._errors import InvalidInput
from ...module_utils._input import values
from ...module_utils._model.documents import Json
from .html import as_html
from .markdown import as_markdown


def _as_json(releases: list[Json]) -> str:
    return json.dumps({"releases": releases}, indent=2) + "\n"


_FORMATS: dict[str, Callable[[list[Json]], str]] = {".json": _as_json, ".md": as_markdown, ".html": as_html}


def report_path(value: Any) -> Path | None:
    """Checked before the release too, so that a report is never lost to a typing error."""
    if values.unset(value):
        return None
    path = Path(values.text(value, "report")).expanduser().absolute()
    if path.suffix.lower() not in _FORMATS:
        raise InvalidInput(f"report: the name {path.name} must end in one of {', '.join(_FORMATS)}.")
    folder = next(parent for parent in path.parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise InvalidInput(f"report: {path} cannot be written. Choose another place.")
    return path


def write_report(path: Path, releases: list[Json]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_FORMATS[path.suffix.lower()](releases), encoding="utf-8", errors="replace")
