"""The user's files on the controller."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..module_utils._errors import InvalidInput
from ..module_utils._input.yaml_text import MAX_BYTES, text_of


def find(name: str, what: str, search_path: Sequence[str], or_folder: bool = False) -> str:
    """The working directory comes first, because the collection's own playbooks live elsewhere."""
    folders = [Path.cwd(), *(Path(folder, sub) for folder in search_path for sub in ("files", ""))]
    try:
        for folder in folders:
            if (path := folder / Path(name).expanduser()).exists() and (or_folder or not path.is_dir()):
                return str(path)
    except (OSError, RuntimeError, ValueError):
        pass
    is_content = len(name) >= 300 or any(sign in name for sign in ("\n", '":', ": "))  # which may hold a secret
    shown = "(that looks like content: did you mean `definition`?)" if is_content else name
    raise InvalidInput(f"{what}: there is no file {shown} on the controller. The working directory is {Path.cwd()}.")


def read_bytes(path: str, what: str) -> bytes:
    try:
        with open(path, "rb") as file:
            raw = file.read(MAX_BYTES + 2)
    except OSError as error:
        raise InvalidInput(f"{what}: cannot read {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise InvalidInput(
            f"{what}: {path} is past the limit of {MAX_BYTES >> 20} MiB. Pass only this workload's part."
        )
    return raw


def read_text(path: str, what: str) -> str:
    if not (text := text_of(read_bytes(path, what), what)).lstrip("\ufeff").strip():
        raise InvalidInput(f"{what}: {path} is empty.")
    return text
