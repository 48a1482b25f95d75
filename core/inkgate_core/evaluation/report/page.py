"""Writes a report as one HTML page that loads nothing and runs no script."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape

from inkgate_core.evaluation.report.layout import Figure, Plot, Row, Section, Table

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
       max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 3rem; border-bottom: 2px solid #1c2330 }
h3 { margin: 2rem 0 0 }
p { margin: .25rem 0 .75rem; color: #4a5568 }
nav a { margin-right: 1.5rem; color: #0b63a8 }
img { max-width: 100% }
.scroll { overflow-x: auto }
.skipped { border-left: 4px solid #d98200; padding-left: .75rem }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #dde2ea; text-align: right }
td { white-space: nowrap }
small { color: #5f6b7c }
thead th { border-bottom-color: #1c2330; vertical-align: bottom }
.label { text-align: left; white-space: normal }
"""


def html_page(title: str, summary: str, sections: Sequence[Section]) -> str:
    links = (f'<a href="#s{at}">{escape(section.title)}</a>' for at, section in enumerate(sections))
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head><body>",
        f"<h1>{escape(title)}</h1><p>{escape(summary)}</p>",
        "<p>Brackets hold 95% intervals, bootstrapped over signers.</p>",
        f"<nav>{' '.join(links)}</nav>",
    ]
    for at, section in enumerate(sections):
        lines.append(f'<h2 id="s{at}">{escape(section.title)}</h2><p>{escape(section.note)}</p>')
        lines += (f'<p class="skipped">{escape(line)}</p>' for line in section.omissions())
        for part in section.parts:
            lines.append(f"<h3>{escape(part.title)}</h3><p>{escape(part.note)}</p>")
            lines.append(_image(part) if isinstance(part, Plot) else _table(part))
    return "\n".join([*lines, "</body></html>\n"])


def _image(plot: Plot) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(plot.svg).decode()}"
    return f'<img alt="{escape(plot.title)}" src="{source}">'


def _table(table: Table) -> str:
    def row(tag: str, cells: Row) -> str:
        kinds = [' class="label"' if at < table.labels else "" for at in range(len(cells))]
        tags = (f"<{tag}{k}>{_cell(cell)}</{tag}>" for k, cell in zip(kinds, cells, strict=True))
        return f"<tr>{''.join(tags)}</tr>\n"

    head, body = row("th", table.headers), "".join(row("td", cells) for cells in table.rows)
    return f'<div class="scroll"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'


def _cell(cell: str | Figure) -> str:
    if isinstance(cell, Figure):
        return f"{escape(cell.value)} <small>{escape(cell.interval)}</small>"
    return escape(cell)
