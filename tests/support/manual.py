"""The pages of the manual and their code blocks, so that a test runs the text that a reader sees."""

from __future__ import annotations

import dataclasses
import re
import shlex
from pathlib import Path

import pytest
import yaml

from tests.sandbox.processes import ROOT

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *(```+|~~~+).*\n((?:.*\n)*?) *\1$", re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class Block:
    page: str
    line: int
    text: str = dataclasses.field(repr=False)

    def replacing(self, replacements: dict[str, object]) -> Block:
        """Each piece must be there, so that a test cannot go on with a value that the page has changed."""
        text = self.text
        for old, new in replacements.items():
            assert old in text, f"{self} no longer has {old!r}"
            text = text.replace(old, str(new))
        return dataclasses.replace(self, text=text)

    def data(self) -> dict:
        return yaml.safe_load(self.text)

    def variables(self) -> dict:
        """Without their prefix, as `App` takes them."""
        return {name.removeprefix("rollout_"): value for name, value in self.data().items()}

    def commands(self, files: dict[str, Block] | None = None) -> list[tuple[str, dict]]:
        """Each line's playbook, and its variables as `App.run` takes them. `files` are those of `-e @FILE`."""
        commands = []
        for line in self.text.replace("\\\n", "").splitlines():
            program, playbook, *words = shlex.split(line)
            assert program == "ansible-playbook", line
            variables, arguments = {}, iter(words)
            for word in arguments:
                if word == "--check":
                    variables["check_mode"] = True
                elif word != "--diff":
                    assert word == "-e", line
                    name, _equals, value = next(arguments).partition("=")
                    from_file = name.startswith("@") and (files or {})[name[1:]].variables()
                    variables.update(from_file or {name.removeprefix("rollout_"): value})
            commands.append((playbook.removeprefix("progressive.delivery."), variables))
        return commands

    def save(self, path: Path) -> Path:
        path.write_text(self.text, encoding="utf-8")
        return path


def read(page: str) -> str:
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(page: str) -> list[Block]:
    text = read(page)
    return [Block(page, text.count("\n", 0, found.start()) + 1, found[2]) for found in FENCED.finditer(text)]


def block(page: str, phrase: str) -> Block:
    """The one block of the page that holds the phrase."""
    found = [each for each in blocks_of(page) if phrase in each.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} hold {phrase!r}"
    return found[0]


def from_page(page: str, **phrases: str) -> pytest.MarkDecorator:
    """Pass blocks to a test, each as the argument of its name. tests/unit/test_manual.py counts them as run."""
    return pytest.mark.parametrize(list(phrases), [[block(page, each) for each in phrases.values()]], ids=[page])


def whole_page(page: str) -> pytest.MarkDecorator:
    """Pass all the blocks of a page to a test, in their order, as `blocks`."""
    return pytest.mark.parametrize("blocks", [blocks_of(page)], ids=[page])
