"""The report as Markdown, for a CI job's summary."""

from __future__ import annotations

import html
import re

from ...module_utils._model.documents import Json
from . import facts
from .facts import Table

_ACTIVE = re.compile(r"[\\`*_\[\]|~#!$@]|:(?=//)|(?<=www)\.|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])")


def as_markdown(releases: list[Json]) -> str:
    blocks = [block for release in releases for block in _blocks(release)] or ["No releases."]
    return "\n\n".join(blocks) + "\n"


def _blocks(release: Json) -> list[str]:
    blocks = [f"## {_text(facts.title(release))}: {release['phase']}", f"> {_text(facts.why(release))}"]
    about = {"Where": facts.whereabouts(release), "Version": facts.change(release), **facts.figures(release)}
    blocks.append("\n".join(f"- **{name}:** {_text(value)}" for name, value in about.items() if value))
    for title, lines in facts.failures(release):
        blocks += [f"### {_text(title)}", "\n".join(f"- {_text(line)}" for line in lines)]
    for table in (facts.checks(release), facts.decisions(release)):
        if table.rows:
            blocks += [f"### {table.title}", _table(table)]
    if (history := facts.history(release)).rows:
        blocks += [f"<details><summary>{history.title}</summary>", _table(history), "</details>"]
    return blocks


def _table(table: Table) -> str:
    rows = [table.headings, ["---"] * len(table.headings), *([_text(cell) for cell in row] for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _text(text: str) -> str:
    """On one line, and with nothing that Markdown or HTML would act on."""
    line = html.escape(" ".join(text.split()), quote=False)
    return _LIST_NUMBER.sub(r"\1\\\2", _ACTIVE.sub(r"\\\g<0>", line))
