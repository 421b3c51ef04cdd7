"""HTML in which text is escaped unless it is marked otherwise."""

from collections.abc import Mapping
from collections.abc import Sequence
from html import escape


class Html(str):
    """Text that is markup already."""


def join(*children: str) -> Html:
    return Html("".join(c if isinstance(c, Html) else escape(c, quote=False) for c in children))


def tag(name: str, *children: str, **attributes: str) -> Html:
    """An element. Write ``class_`` for ``class``, and ``data_chart`` for ``data-chart``."""
    pairs = (f' {k.strip("_").replace("_", "-")}="{escape(v)}"' for k, v in attributes.items())
    return Html(f"<{name}{''.join(pairs)}>{join(*children)}</{name}>")


def fold(summary: str, *children: str, **attributes: str) -> Html:
    return tag("details", tag("summary", summary), *children, **attributes)


def table(rows: Sequence[Mapping[str, str]], class_: str, missing: str = "") -> Html:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    head = tag("tr", *(tag("th", heading) for heading in headings))
    body = (tag("tr", *(tag("td", row.get(h, missing)) for h in headings)) for row in rows)
    return tag("table", tag("thead", head), tag("tbody", *body), class_=class_)
