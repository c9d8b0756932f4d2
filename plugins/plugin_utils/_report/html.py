"""The report as one HTML page with no script and nothing to fetch. All text goes through `_tag`, which escapes it."""

from __future__ import annotations

from html import escape

from ...module_utils._model.documents import Json
from . import charts, facts
from .facts import Table
from .style import STYLE
from .timeline import Timeline

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">"""
_SHORT = 24  # a cell of at most this many letters stays on one line
_LEGEND = (
    '<p class="legend"><i class="pass"></i>pass <i class="fail"></i>fail <i class="no_data"></i>undecided '
    '<i class="gap"></i>no data <i class="beyond"></i>beyond the limit <i class="wait"></i>waiting</p>'
)


def as_html(releases: list[Json]) -> str:
    title = "; ".join(f"{facts.title(release)} {release['phase']}" for release in releases[:3]) or "No releases"
    body = "\n".join(map(_release, releases)) or _tag("p", "No releases.")
    return f"{_HEAD}{_tag('title', title)}<style>{STYLE}</style></head>\n<body><main>\n{body}\n</main></body></html>\n"


def _tag(name: str, text: str, style: str = "") -> str:
    attribute = f' class="{escape(style)}"' if style else ""
    return f"<{name}{attribute}>{escape(text)}</{name}>"


def _badge(word: str) -> str:
    return _tag("span", word.replace("_", " "), f"badge {word.replace(' ', '_')}")


def _release(release: Json) -> str:
    phase, history = release["phase"], facts.history(release)
    tiles = [f"<div>{_tag('dt', name)}{_tag('dd', value)}</div>" for name, value in facts.figures(release).items()]
    parts = [
        _tag("p", facts.whereabouts(release), "place"),
        f"<h1>{_tag('span', facts.title(release))}{_badge(phase)}</h1>",
        _tag("p", facts.change(release).replace("->", "\N{RIGHTWARDS ARROW}"), "change"),
        f'<div class="why {escape(phase)}">{_tag("b", release["reason"].replace("_", " "))}',
        f"{_tag('p', facts.why(release))}</div>",
        f"<dl>{''.join(tiles)}</dl>" if tiles else "",
        _charts(release) if len(release["history"]) > 1 else "",
    ]
    if failures := [_tag("h3", title) + _tag("pre", "\n".join(lines)) for title, lines in facts.failures(release)]:
        parts.append(f"<section>{_tag('h2', 'What failed')}{''.join(failures)}</section>")
    for table in (facts.decisions(release), facts.checks(release), facts.earlier(release)):
        if table.rows:
            parts.append(f"<section>{_tag('h2', table.title)}{_table(table)}</section>")
    if history.rows:
        parts.append(f"<details>{_tag('summary', f'History: {len(history.rows)} events')}{_table(history)}</details>")
    return "<article>\n" + "\n".join(filter(None, parts)) + "\n</article>"


def _charts(release: Json) -> str:
    timeline = Timeline(release)
    parts = [charts.stage_ruler(timeline)]
    series = {"weight": "Traffic to the new version"} if release["routes"] else {}
    for key, label in {**series, "pods": "New pods"}.items():
        parts += [_tag("h3", label), charts.staircase(timeline, release["history"], key, label)]
    for name in dict.fromkeys(check["name"] for check in release["checks"]):
        verdicts = [check for check in release["checks"] if check["name"] == name]
        last = verdicts[-1]
        compared = "error rate so far: canary solid, the other side dashed"
        note = _tag("small", compared if last["kind"] == "compare" else facts.limits(last))
        parts.append(f"<h3>{_tag('span', name)}{_badge(last['verdict'])}{note}</h3>")
        parts.append(charts.samples_chart(timeline, verdicts))
    legend = _LEGEND if release["checks"] or timeline.waits() else ""
    return f'<section><div class="charts">{"".join(parts)}{charts.clock(timeline)}</div>{legend}</section>'


def _table(table: Table) -> str:
    rows = ["".join(_tag("th", heading) for heading in table.headings)]
    rows += ["".join(map(_cell, table.headings, row)) for row in table.rows]
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _cell(heading: str, text: str) -> str:
    if heading in ("Verdict", "Phase"):
        return f"<td>{_badge(text)}</td>"
    return _tag("td", text, "short" if len(text) <= _SHORT else "")
