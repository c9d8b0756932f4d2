"""`rollout_src`: a file, a folder of manifests or a kustomization."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..module_utils._errors import InvalidInput
from ..module_utils._input.version import parse_manifests
from ..module_utils._input.yaml_text import MAX_BYTES, load_documents, text_of
from ..module_utils._model.documents import Json
from . import _files, _programs

MAX_FILES = 1000
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_SUFFIXES = (".yaml", ".yml", ".json")
_PATIENCE = 120


def read(name: str, environment: Mapping[str, str]) -> str | list[Json]:
    path = Path(name)
    if path.name in _KUSTOMIZATIONS:
        return _built(path.parent, environment)
    if not path.is_dir():
        return _files.read_text(name, "src")
    if any((path / each).is_file() for each in _KUSTOMIZATIONS):
        return _built(path, environment)
    if (path / "Chart.yaml").is_file():
        raise InvalidInput(f"src: {path} is a Helm chart. Give it in rollout_helm.")
    manifests = [manifest for file in _files_in(path) for manifest in _manifests_in(file)]
    if not manifests:
        raise InvalidInput(f"src: the folder {path} has no manifest in a file that ends in {', '.join(_SUFFIXES)}.")
    return manifests


def _built(folder: Path, environment: Mapping[str, str]) -> str:
    program = _programs.find(("kustomize", "kubectl"), environment, "src: a kustomization")
    verb = "build" if Path(program).name == "kustomize" else "kustomize"
    try:
        return _programs.run([program, verb, str(folder)], environment, _PATIENCE) or "[]"
    except _programs.ProgramFailed as failure:
        raise InvalidInput(f"src: the kustomization {folder} cannot be built: {failure}") from None


def _files_in(folder: Path) -> list[Path]:
    """Subfolders count. Hidden files and folders do not."""
    files, size = list[Path](), 0
    for file in folder.rglob("*"):
        if any(part.startswith(".") for part in file.relative_to(folder).parts) or not file.is_file():
            continue
        if file.name in _KUSTOMIZATIONS:
            raise InvalidInput(f"src: {file.parent} is a kustomization. Name that folder, or the overlay to release.")
        if file.suffix.lower() in _SUFFIXES:
            files.append(file)
            size += file.stat().st_size
        if len(files) > MAX_FILES or size > MAX_BYTES:
            limit = f"{MAX_FILES:,} files and {MAX_BYTES >> 20} MiB"
            raise InvalidInput(f"src: {folder} is past the limit of {limit}. Name this application's own folder.")
    return sorted(files)


def _manifests_in(file: Path) -> list[Json]:
    what = f"src: {file}"
    documents = list(filter(None, load_documents(text_of(_files.read_bytes(str(file), "src"), what), what, True)))
    return parse_manifests(documents, what) if documents else []
