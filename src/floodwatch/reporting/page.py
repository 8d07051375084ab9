"""Render blocks as one page that needs no network."""

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from floodwatch.reporting.blocks import Block, Cell


def render_page(blocks: list[Block]) -> str:
    templates = Environment(
        loader=PackageLoader("floodwatch.reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.tests["number_cell"] = lambda cell: isinstance(cell, Cell)
    return templates.get_template("page.html").render(blocks=blocks, plotly=get_plotlyjs())
