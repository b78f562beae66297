"""Results as a notebook shows them. All text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

_PLAIN = 'class="tex2jax_ignore mathjax_ignore"'  # or a notebook reads the text between two dollar signs as a formula


def card(
    title: str,
    lines: Iterable[str] = (),
    table: Sequence[Sequence[str]] = (),
    notes: Iterable[str] = (),
    *,
    left: Sequence[int] = (0,),
) -> str:
    """A title, paragraphs, a table whose first row is its header, and a list. It takes the notebook's own colours."""

    def row(cells: Sequence[str], tag: str) -> str:
        styles = (f"padding:0.2em 0.6em;text-align:{'left' if at in left else 'right'}" for at in range(len(cells)))
        tags = (f'<{tag} style="{style}">{escape(cell)}</{tag}>' for cell, style in zip(cells, styles, strict=True))
        return f"<tr>{''.join(tags)}</tr>"

    parts = [f"<p><strong>{escape(title)}</strong></p>", *(f"<p>{escape(line)}</p>" for line in lines)]
    if len(table) > 1:
        body = "".join(row(cells, "td") for cells in table[1:])
        parts.append(f"<table><thead>{row(table[0], 'th')}</thead><tbody>{body}</tbody></table>")
    if items := "".join(f"<li>{escape(note)}</li>" for note in notes):
        parts.append(f"<ul>{items}</ul>")
    return f'<div {_PLAIN} style="max-width:50em">{"".join(parts)}</div>'
