"""nginx searches a header for its pattern, and a `regex` here has to match the whole value."""

from __future__ import annotations

from ...module_utils._model.documents import Json


def searching(pattern: str) -> Json:
    return {"regex": f".*(?:{pattern}).*"}
