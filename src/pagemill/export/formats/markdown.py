"""The format md: running text, with each figure in a file beside it."""

import itertools
from contextlib import closing
from urllib.parse import quote

from pagemill.export.formats import Create, numbered_part
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.figures import FigureCropper
from pagemill.reflow.blocks import Block, blocks
from pagemill.reflow.joining import Vocabulary
from pagemill.reflow.markdown import markdown


def write_markdown(context: ExportContext, create: Create) -> None:
    file, numbers = create(""), itertools.count(1)

    def picture_url(block: Block) -> str | None:
        number = next(numbers)
        if (figure := cropper.crop(block.page, block.region.box)) is None:
            return None
        if context.attach is None:
            return figure.data_url
        name = context.attach(numbered_part("figure", number) + figure.suffix, figure.content)
        return quote(name, safe="", errors="surrogateescape")

    if context.missing:
        file.write(f"<!-- {context.missing.describe()} -->\n\n".encode())
    with closing(FigureCropper(context)) as cropper:
        for text in markdown(blocks(context.pages(), Vocabulary(context.line_texts())), picture_url):
            file.write(text.encode())
