"""Render the HTML templates in this directory."""

from pathlib import Path
from typing import Any

import jinja2

_ENVIRONMENT = jinja2.Environment(
    autoescape=True,
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
)


def render_template(file_name: str, **variables: Any) -> str:
    """All `variables` are HTML-escaped. An undefined one raises `jinja2.UndefinedError`."""
    return _ENVIRONMENT.get_template(file_name).render(variables)
