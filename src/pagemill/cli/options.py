"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

from pagemill.errors import UsageError
from pagemill.profiles import ProfileName, Structure
from pagemill.request import ExistingText, Format, Priority

Sources = Annotated[list[str], Argument(metavar="PATH", help="Files and folders to read.")]
JobId = Annotated[str, Argument(metavar="JOB", help="The id that `submit` printed.")]
Formats = Annotated[
    list[str] | None,
    Option(
        "--formats",
        "--format",
        "-f",
        metavar="LIST",
        help=f"Any of {', '.join(get_args(Format))}.",
        show_default="txt,json",
    ),
]
Pages = Annotated[str | None, Option(metavar="RANGES", help="Pages of each document, such as 1-3,7,12-.")]
Profile = Annotated[ProfileName | None, Option(help="Which models read.", show_default="standard")]
PriorityFlag = Annotated[Priority, Option(help="Higher priorities go first; equal ones share.")]
Password = Annotated[
    str | None, Option(metavar="TEXT", envvar="PAGEMILL_PASSWORD", help="Opens encrypted PDFs.")
]
Existing = Annotated[ExistingText, Option(help="Keep a PDF's older OCR layer, or read its pages again.")]
StructureFlag = Annotated[
    Structure | None,
    Option(
        help="What finds tables and regions. All but geometry download further models.",
        show_default="geometry",
    ),
]
Recogniser = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="What reads the lines: general, historical, or one that `train` or `models add` made.",
        show_default="chosen for each page",
    ),
]
Language = Annotated[
    str | None,
    Option(
        metavar="CODES",
        help="The languages of the pages as ISO 639 codes, such as ru,en.",
        show_default="the script is found",
    ),
]
Force = Annotated[bool, Option("--force", help="Read pages again even if their results are stored.")]
PdfImages = Annotated[
    str | None,
    Option(metavar="keep|compact", help="compact makes small access copies of PDF outputs. Default: keep."),
]
AltoVersion = Annotated[
    int | None, Option(metavar="2|3|4", help="The version of ALTO, in alto and mets outputs. Default: 4.")
]
AltoUnit = Annotated[
    str | None, Option(metavar="pixel|mm10|inch1200", help="The unit of ALTO's coordinates. Default: pixel.")
]
MetsImages = Annotated[
    str | None,
    Option(metavar="link|copy", help="copy puts the page images beside the METS file. Default: link."),
]
Labels = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Kept with the job. title, author and identifier go into outputs."),
]
Volumes = Annotated[
    bool, Option("--volumes", help="Read each folder or ZIP file of page images as one document.")
]
RotatePages = Annotated[bool, Option("--rotate-pages", help="Set sideways pages upright in PDF outputs.")]
LowImpact = Annotated[bool | None, Option("--low-impact", help="Use about one core, at low priority.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Url = Annotated[
    str | None, Option(metavar="URL", envvar="PAGEMILL_URL", help="The API's URL, or a redis:// one.")
]
Home = Annotated[Path | None, Option(metavar="FOLDER", help="Folder for the store and other state.")]
Provider = Annotated[
    str | None,
    Option(metavar="NAME", help="auto, cuda, webgpu, directml, openvino, torch or cpu.", show_default="auto"),
]
Device = Annotated[
    int | None, Option(metavar="N", min=0, help="Which of the provider's devices; `doctor` lists them.")
]
Lanes = Annotated[
    int | None, Option(metavar="N", min=1, help="Pages in flight per worker.", show_default="by cores")
]
Models = Annotated[Path | None, Option("--models", metavar="FOLDER", help="Folder that holds the models.")]
Offline = Annotated[bool | None, Option("--offline", help="Never download a model.")]


def split(values: list[str] | None) -> list[str] | None:
    """`-f txt,json` and `-f txt -f json` mean the same."""
    if not values:
        return None
    return [part.strip().lower() for value in values for part in value.split(",") if part.strip()]


def labels(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise UsageError(f"Write a label as NAME=VALUE, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in pairs or ())
