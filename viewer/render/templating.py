"""Rendering templates. Jinja, Markdown and the highlighter are imported at first use, for a faster start."""

from typing import TYPE_CHECKING

from viewer.render import secrets

if TYPE_CHECKING:
    from jinja2 import Template


def template(name: str) -> "Template":
    from viewer.render.environment import environment

    return environment.get_template(name)


def render(name: str, /, **context: object) -> str:
    return secrets.with_masks(template(name).render(context))


def warm_up() -> None:
    """Loads now what the first session page would otherwise wait for."""
    from viewer.render.environment import preload

    preload()
