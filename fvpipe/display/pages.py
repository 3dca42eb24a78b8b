"""Self-contained HTML pages. A template extends "base.html.jinja" and fills `title` and `body`."""

import base64
from typing import Any

import jinja2

from fvpipe.errors import printable


def data_url(content: bytes, kind: str = "png") -> str:
    """An image as the `src` of an `img`."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def render_page(package: str, template: str, **values: Any) -> str:
    """Fill a `template` that lies in `package`. Every value is escaped."""
    loaders = [jinja2.PackageLoader(each, "") for each in (package, "fvpipe.display")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return printable(environment.get_template(template).render(values))
