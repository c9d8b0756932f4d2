"""The HTML report's style sheet."""

from __future__ import annotations

STYLE = """
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2230; --faint: #5c6677; --rule: #e0e4ea;
  --good: #16794a; --bad: #c42b2b; --hold: #9a6200; --traffic: #2563d9; --pods: #7a55c7; --tone: var(--faint) }
@media (prefers-color-scheme: dark) { :root { --page: #11151c; --card: #1a202a; --ink: #e7ebf1; --faint: #9aa5b5;
  --rule: #2f3846; --good: #4fc58a; --bad: #ff7b72; --hold: #e3b04b; --traffic: #6ea4ff; --pods: #b69cf5 } }
.promoted, .pass { --tone: var(--good) }
.aborted, .failed, .refused, .kept, .fail, .beyond, .limit { --tone: var(--bad) }
.waiting, .no_data, .wait { --tone: var(--hold) }
.progressing, .weight { --tone: var(--traffic) }
.pods { --tone: var(--pods) }
.value { --tone: var(--ink) }
* { box-sizing: border-box; margin: 0 }
body { background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
main { max-width: 1080px; margin: auto; padding: 28px 24px }
article + article { margin-top: 48px }
h1 { font-size: 28px; line-height: 1.3 }
h1, h3 { display: flex; flex-wrap: wrap; align-items: center; gap: 0 10px }
h2, summary { font-size: 15px; font-weight: 700 }
h3 { font-size: 13px; margin: 12px 0 3px 6.4% }
summary { cursor: pointer }
small, dt, th, .place, .legend { color: var(--faint); font-size: 12px; font-weight: 400 }
.change { font-family: ui-monospace, monospace; color: var(--faint) }
.badge, .why { background: color-mix(in srgb, var(--tone) 11%, var(--card)) }
.badge { color: var(--tone); border-radius: 1em; padding: 1px 9px; font-size: 12px; font-weight: 700;
  white-space: nowrap }
h1 .badge { background: var(--tone); color: var(--card); font-size: 14px; padding: 3px 12px }
.why { margin-top: 14px; padding: 11px 16px; border-left: 4px solid var(--tone); border-radius: 6px; font-size: 15px }
.why b { color: var(--tone); font-size: 11px; letter-spacing: .06em; text-transform: uppercase }
.why p { white-space: pre-wrap }
dl { display: flex; flex-wrap: wrap; gap: 10px 24px; justify-content: space-between }
dd { font-size: 18px; font-weight: 600 }
dl, section, details { margin-top: 12px; padding: 14px 18px; background: var(--card); border: 1px solid var(--rule);
  border-radius: 8px; overflow-x: auto }
table { width: 100%; margin-top: 6px; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 5px 18px 5px 0; text-align: left; vertical-align: top }
td { border-top: 1px solid var(--rule) }
th, td.short { white-space: nowrap }
section h3 + pre { margin: 0; padding: 8px 12px; border-left: 3px solid var(--rule); font-size: 12px;
  white-space: pre-wrap }
section > h3 { margin-left: 0 }
.charts { min-width: 720px }
svg { display: block; width: 100% }
text { fill: var(--faint); font-size: 11px }
text.level { text-anchor: end }
text.centred { text-anchor: middle }
text.strong { fill: var(--ink); font-weight: 600 }
text.limit { fill: var(--tone); font-weight: 700 }
path.grid, path.divider { stroke: var(--rule) }
path.limit { stroke: var(--tone); stroke-dasharray: 5 4 }
rect.stage { fill: var(--tone); fill-opacity: .14; stroke: var(--card); stroke-width: 2; rx: 5px }
rect.wait, rect.beyond { fill: var(--tone); opacity: .08 }
.area { fill: var(--tone); opacity: .16 }
.line { fill: none; stroke: var(--tone); stroke-width: 2; stroke-linejoin: round }
.line.value { stroke-width: 1.2; opacity: .6 }
.line.reference { stroke-width: 1.5; stroke-dasharray: 4 3 }
path.gap { stroke: var(--tone); stroke-width: 2 }
circle { fill: var(--tone) }
circle.no_data { fill: var(--card); stroke: var(--tone); stroke-width: 1.4 }
.legend { margin-top: 6px; text-align: right }
.legend i { display: inline-block; width: 9px; height: 9px; margin: 0 5px 0 12px; border-radius: 50%;
  background: var(--tone) }
.legend .no_data { background: none; border: 1.5px solid var(--tone) }
.legend .gap { width: 2px; border: 0; border-radius: 0; background: var(--hold) }
.legend .beyond, .legend .wait { width: 16px; border-radius: 2px; opacity: .2 }
"""
