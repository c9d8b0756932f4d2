"""Running Helm and kustomize: with a list of arguments, no shell, and nothing secret on a disk or in that list."""

from __future__ import annotations

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence

from ..module_utils._errors import InvalidInput

_LONGEST_COMPLAINT = 1500


class ProgramFailed(InvalidInput):
    pass


def find(names: Sequence[str], environment: Mapping[str, str], purpose: str) -> str:
    for name in names:
        if path := shutil.which(name, path=environment.get("PATH")):
            return path
    raise InvalidInput(f"{purpose} needs {' or '.join(names)} on the controller's PATH. Install it.")


@contextlib.contextmanager
def nameless_file(text: str) -> Iterator[int]:
    """Its descriptor, which a program opens as /dev/fd/N. However this process ends, nothing is left of it."""
    with tempfile.TemporaryFile() as file:
        file.write(text.encode())
        file.seek(0)
        yield file.fileno()


def run(
    arguments: Sequence[str], environment: Mapping[str, str], seconds: float | None, files: Sequence[int] = ()
) -> str:
    """It has a session of its own and writes to files, so a kill of the playbook does not stop it half way."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            ended = subprocess.run(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=environment,
                pass_fds=files,
                timeout=seconds,
                start_new_session=True,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise ProgramFailed(f"it did not end within {seconds or 0:.0f}s") from None
        except (OSError, ValueError) as error:
            raise ProgramFailed(f"it could not be started: {error}") from None
        stream = errors if ended.returncode else output
        stream.seek(0)
        text = stream.read().decode(errors="replace")
    if ended.returncode:
        raise ProgramFailed(text.strip()[-_LONGEST_COMPLAINT:].removeprefix("Error: "))
    return text
