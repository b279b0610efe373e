"""The parameters of an export."""

from typing import Annotated

from pydantic import Field

from viewer.export import html, markdown
from viewer.web.schemas.base import Params, one_of


class ExportParams(Params):
    format: Annotated[str, one_of([*html.ENDINGS, *markdown.ENDINGS])] = "html"
    secrets: Annotated[str, one_of(["masked", "shown"])] = "masked"
    first: str = Field("", alias="from", description="The id of the first block.")
    last: str = Field("", alias="to", description="The id of the last block.")
    hit: str = Field("", description="The id of a block that has a hit. It is exported with its evidence.")
