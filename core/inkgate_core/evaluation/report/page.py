"""Writes a report as one HTML page that loads nothing and runs no script."""

import re
from base64 import b64encode
from collections.abc import Iterator
from html import escape

from inkgate_core.evaluation.report.layout import (
    Conclusion,
    Figure,
    Plot,
    Report,
    Row,
    Section,
    Table,
)

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# On a phone, a table with more columns than this shows each row as a block.
_MOST_COLUMNS = 4
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
       max-width: 52rem; margin: 1.5rem auto 3rem; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1rem; font-weight: 400; color: #4a5568; margin: 0 }
h2 { display: inline; font-size: 1.15rem }
h3 { font-size: 1rem; margin: 1.25rem 0 0 }
p { margin: .25rem 0 .75rem; color: #4a5568 }
.headline { font-size: 1.5rem; font-weight: 700; line-height: 1.25; color: inherit }
dl { display: grid; grid-template-columns: 10rem 1fr; gap: .6rem 1rem; margin: 1.25rem 0 }
dt { font-weight: 600 }
dd { margin: 0 }
.warning { border-left: 4px solid #d98200; padding-left: .75rem }
.scope { font-size: 14px; margin: 1.25rem 0 }
details { border-top: 1px solid #c5ccd8 }
details[open] { padding-bottom: 1.5rem }
summary { padding: .7rem 0; cursor: pointer }
img { width: 25rem; max-width: 100%; vertical-align: top }
code { font: inherit; white-space: nowrap }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #dde2ea; text-align: right }
td { white-space: nowrap; vertical-align: top }
small { color: #5f6b7c; font-size: 12px }
thead th { border-bottom-color: #1c2330; vertical-align: bottom }
.label { text-align: left; white-space: normal }
.label:first-child { padding-left: 0 }
@media (max-width: 40rem) {
  .headline { font-size: 1.3rem }
  dl { display: block }
  dd { margin-bottom: .6rem }
  table { width: 100%; font-size: 13px; line-height: 1.3 }
  th, td { padding: .3rem .15rem }
  th { font-size: 11px; font-weight: 600 }
  small { display: block; font-size: 11px }
  .wide thead { display: none }
  .wide tr { display: grid; grid-template-columns: 1fr 1fr; gap: 0 .5rem; padding: .4rem 0;
             border-bottom: 1px solid #dde2ea }
  .wide td { border: 0; padding: .15rem 0; text-align: left; white-space: normal }
  .wide td::before { content: attr(data-heading); display: block; font-size: 11px; color: #4a5568 }
  .wide td:first-child { grid-column: 1 / -1; font-weight: 600 }
  .wide td:first-child::before { display: inline; margin-right: .4rem }
  .wide small { display: inline }
}
"""


def html_page(report: Report) -> str:
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(report.title)}</title><style>{_STYLE}</style></head><body>",
        f"<h1>{escape(report.title)}</h1>",
        *_conclusion(report.conclusion),
        f'<p class="scope">{escape(report.scope)} A dash is a figure that the corpus leaves'
        " undefined.</p>",
        *(line for section in report.sections for line in _section(section)),
    ]
    return "\n".join([*lines, "</body></html>\n"])


def _conclusion(conclusion: Conclusion) -> Iterator[str]:
    yield f'<p class="headline">{escape(conclusion.headline)}</p><dl>'
    for topic, finding in conclusion.findings.items():
        yield f"<dt>{escape(topic)}</dt><dd>{_prose(finding)}</dd>"
    yield "</dl>"
    yield from map(_warning, conclusion.caveats)


def _section(section: Section) -> Iterator[str]:
    yield "<details>" if section.folded else "<details open>"
    yield f"<summary><h2>{escape(section.title)}</h2></summary>{_if_any('p', section.note)}"
    yield from (_warning(f"{what}: not run, as {why}.") for what, why in section.skipped.items())
    for part in section.parts:
        yield _if_any("h3", part.title) + _if_any("p", part.note)
        yield _images(part) if isinstance(part, Plot) else _table(part)
    yield "</details>"


def _prose(text: str) -> str:
    """Keep an option on one line."""
    return re.sub(r"--[a-z][\w-]*", r"<code>\g<0></code>", escape(text))


def _if_any(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>" if text else ""


def _warning(text: str) -> str:
    return f'<p class="warning">{_prose(text)}</p>'


def _images(plot: Plot) -> str:
    sources = (f"data:image/svg+xml;base64,{b64encode(svg).decode()}" for svg in plot.images)
    return "\n".join(f'<img alt="{escape(plot.title)}" src="{source}">' for source in sources)


def _table(table: Table) -> str:
    is_wide = len(table.headers) > _MOST_COLUMNS
    attributes = [
        ' class="label"' * (at < table.labels) + f' data-heading="{escape(header)}"' * is_wide
        for at, header in enumerate(table.headers)
    ]

    def row(tag: str, cells: Row) -> str:
        pairs = zip(attributes, cells, strict=True)
        return f"<tr>{''.join(f'<{tag}{own}>{_cell(cell)}</{tag}>' for own, cell in pairs)}</tr>\n"

    head, body = row("th", table.headers), "".join(row("td", cells) for cells in table.rows)
    kind = "scroll wide" if is_wide else "scroll"
    return f'<div class="{kind}"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'


def _cell(cell: str | Figure) -> str:
    if isinstance(cell, Figure):
        return f"{escape(cell.value)} <small>{escape(cell.interval)}</small>"
    return escape(cell)
