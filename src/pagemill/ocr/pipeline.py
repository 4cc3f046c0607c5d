"""The life of a page, from pixels to lines in reading order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pagemill.documents.page import LoadedPage
from pagemill.engine.inference import Inference, ModelRunner, Pixels
from pagemill.ocr.detection.detector import DetectedLines, detect_lines
from pagemill.ocr.detection.ink import Ink, measure_ink
from pagemill.ocr.flags import is_foreign, page_flags
from pagemill.ocr.geometry import LineBox, mirror_back, turn_back
from pagemill.ocr.recognition.dashes import with_lone_dashes
from pagemill.ocr.recognition.decoding import Reading
from pagemill.ocr.recognition.head_choice import choose_head
from pagemill.ocr.recognition.lines import directions, read_lines
from pagemill.ocr.recognition.logical_order import in_logical_order
from pagemill.ocr.recognition.noise import clean_lines
from pagemill.ocr.recognition.orientation import Orientation, is_mirrored, orient, read_sample
from pagemill.ocr.recognition.placing import placed_lines
from pagemill.ocr.recognition.squeeze import SQUEEZES, Squeeze
from pagemill.ocr.recognition.words import LineWords
from pagemill.ocr.structure.flow import StructureModels
from pagemill.ocr.structure.illustrations import lone_illustrations
from pagemill.ocr.structure.layout_model import apply_layout
from pagemill.ocr.structure.order import Arrangement, arrange, rotation_of
from pagemill.ocr.structure.sheet import Sheet
from pagemill.ocr.tesseract.latin_words import with_latin_words
from pagemill.ocr.tesseract.lines import Tesseract
from pagemill.ocr.tesseract.merging import with_other_scripts
from pagemill.ocr.tesseract.page_reader import OtherScripts
from pagemill.page_structure import with_structure
from pagemill.profiles import PIPELINE_VERSION, Profile
from pagemill.request import ReadOptions, Structure
from pagemill.results import Flag, Line, Page, Provenance

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def read_page(
    page: LoadedPage,
    inference: ModelRunner,
    profile: Profile,
    options: ReadOptions | None = None,
    tesseract: Tesseract | None = None,
) -> Page:
    """Read a page. Coordinates in the result are those of the page as given, however it had to be turned.

    If the options name a recogniser, `inference` is to read with it: see `WithRecogniser`.
    Without `tesseract`, it reads alone. The page's `provenance` has only Tesseract's part, if there is one.
    """
    options = options or ReadOptions()
    blank = Page(page.number, "blank", page.width, page.height, page.dpi, languages=options.languages)
    structure = options.structure
    if page.pixels is not None:
        other_scripts = OtherScripts.for_request(options, tesseract)
        read = _read_pixels(blank, page.pixels, inference, SQUEEZES[profile.name], structure, other_scripts)
        if options.recogniser and options.recogniser.sha256:
            read = replace(
                read, recogniser="+".join(filter(None, (str(options.recogniser), read.recogniser)))
            )
        return with_structure(read)
    sheet = Sheet(page.width, page.height, image=page.preview, is_native=True)
    order = _arranged(page.native_lines, sheet, inference, structure)
    if not order.lines:
        return blank
    flags: tuple[Flag, ...] = () if order.are_tables_certain else ("uncertain_table",)
    native = replace(blank, status="native", rotation=rotation_of(order.lines), flags=flags)
    native = replace(native, lines=order.lines, regions=order.regions)
    if structure == "layout" and page.preview is not None:
        native = _with_layout(native, _turned(page.preview, native.rotation), inference)
    return with_structure(native)


def _with_layout(page: Page, upright: Pixels, inference: ModelRunner) -> Page:
    """`upright` is a picture of the page, turned by its `rotation`."""
    width, height = (page.height, page.width) if page.rotation % 180 else (page.width, page.height)
    turned = turn_back(replace(page, width=width, height=height), -page.rotation % 360)
    laid_out = apply_layout(with_structure(turned), upright, inference)
    return turn_back(replace(laid_out, width=page.width, height=page.height), page.rotation)


def _turned(pixels: Pixels, rotation: int) -> Pixels:
    return np.asarray(cv2.rotate(pixels, _TURNS[rotation]), np.uint8) if rotation else pixels


def upright_lines(
    pixels: Pixels, dpi: float | None, squeeze: Squeeze, inference: Inference
) -> tuple[int, Pixels, Sequence[LineBox], Sequence[Reading]]:
    """The turn that sets a page upright, the page that way up, its lines, and a reading of a few."""
    view, orientation = _set_upright(pixels, dpi, squeeze.usual, inference)
    return view.rotation, view.pixels, view.line_boxes, orientation.sample


def _arranged(
    lines: Sequence[Line], sheet: Sheet, inference: ModelRunner, structure: Structure
) -> Arrangement:
    return arrange(lines, sheet, StructureModels(inference, None if structure == "geometry" else inference))


@dataclass(frozen=True)
class _View:
    """A page turned clockwise by `rotation`, and what is found on it that way up."""

    rotation: int
    pixels: Pixels
    ink: Ink
    detection: DetectedLines

    @property
    def line_boxes(self) -> Sequence[LineBox]:
        return self.detection.line_boxes


def _detect(pixels: Pixels, dpi: float | None, rotation: int, inference: Inference) -> _View:
    pixels = _turned(pixels, rotation)
    ink = measure_ink(pixels, dpi)
    return _View(rotation, pixels, ink, detect_lines(pixels, ink, inference))


def _set_upright(
    pixels: Pixels, dpi: float | None, squeeze: float, inference: Inference
) -> tuple[_View, Orientation]:
    view = _detect(pixels, dpi, 0, inference)
    orientation = orient(pixels, view.line_boxes, squeeze, inference)
    if not orientation.legible:
        # The detector is weaker on steep lines, and may have run them together.
        sideways = _detect(pixels, dpi, 90, inference)
        second = orient(sideways.pixels, sideways.line_boxes, squeeze, inference)
        if second.legible and second.certain and second.rotation in (0, 180) and len(second.sample) >= 3:
            view, orientation = sideways, second
    if orientation.rotation:
        # Starting afresh gives a turned page the very text that it would have had upright.
        view = _detect(pixels, dpi, view.rotation + orientation.rotation, inference)
        orientation = replace(
            orientation, sample=read_sample(view.pixels, view.line_boxes, squeeze, inference)
        )
    return view, orientation


@dataclass(frozen=True)
class _Text:
    """What was read in a view. `inference` reads as the page's lines were read, by its head if it has one.

    `line_boxes` include those whose reading was dropped.
    """

    view: _View
    lines: Sequence[LineWords]
    line_boxes: Sequence[LineBox]
    is_upright: bool
    recogniser: str | None
    inference: ModelRunner

    @property
    def is_sideways(self) -> bool:
        boxes = self.view.line_boxes
        return sum((box.aspect - 1) * (1 if box.is_steep else -1) for box in boxes) > 0


def _read_pixels(
    blank: Page,
    given: Pixels,
    inference: ModelRunner,
    squeeze: Squeeze,
    structure: Structure,
    other_scripts: OtherScripts | None,
) -> Page:
    view, orientation = _set_upright(given, blank.dpi, squeeze.usual, inference)
    if is_flipped := is_mirrored(orientation.sample, inference):
        given = np.asarray(cv2.flip(given, 1), np.uint8)
        view, orientation = _set_upright(given, blank.dpi, squeeze.usual, inference)
    text = _recognise(view, orientation, squeeze, inference)

    def turned(rotation: int) -> _Text:
        view = _detect(given, blank.dpi, rotation % 360, inference)
        sample = read_sample(view.pixels, view.line_boxes, squeeze.usual, inference)
        return _recognise(view, Orientation(0, True, sample), squeeze, inference)

    if other_scripts and other_scripts.is_wanted(text.lines):
        text, blank = _in_other_scripts(text, blank, other_scripts, turned)
    page = _page_of(blank, text, structure)
    if not is_flipped:
        return page
    flags: tuple[Flag, ...] = (*page.flags, "mirrored")
    return replace(mirror_back(page), status="read", rotation=-page.rotation % 360, flags=flags)


def _recognise(view: _View, orientation: Orientation, squeeze: Squeeze, inference: ModelRunner) -> _Text:
    pixels, known = view.pixels, orientation.sample
    share = squeeze.suiting(known)
    ways = [way for line_box in view.line_boxes for way in directions(line_box)]
    head, known, inference = choose_head(pixels, ways, known, share, inference)
    readings, line_ink = read_lines(pixels, view.ink, view.detection, known, share, inference)
    found = list(map(in_logical_order, clean_lines(pixels, readings, line_ink, inference)))
    return _Text(
        view, found, [reading.line_box for reading in readings], orientation.certain, head, inference
    )


def _in_other_scripts(
    first: _Text, blank: Page, other_scripts: OtherScripts, turned: Callable[[int], _Text]
) -> tuple[_Text, Page]:
    """The text with what Tesseract reads better, and the page with what is to be recorded of that.

    The recogniser cannot tell which way up a script stands that it does not know, so that is settled anew.
    """
    is_unread = is_foreign(first.lines)
    text = turned(first.view.rotation + 90) if is_unread and first.is_sideways else first
    choice = other_scripts.choose(text.view.pixels, text.lines)
    if not choice.languages:
        return first, replace(blank, advice=choice.advice)
    if choice.is_inverted and is_unread:
        text = turned(text.view.rotation + 180)
    lines, is_used = with_other_scripts(
        text.view.pixels, text.line_boxes, text.lines, choice.languages, other_scripts.tesseract
    )
    if not is_used:
        return first, blank
    lines = with_latin_words(text.view.pixels, lines, text.inference)
    is_upright = not is_foreign(lines) if is_unread else text.is_upright
    name = "+".join(filter(None, (text.recogniser, "tesseract")))
    return replace(text, lines=lines, is_upright=is_upright, recogniser=name), replace(
        blank,
        languages=blank.languages or tuple(language.code for language in choice.languages),
        provenance=Provenance(PIPELINE_VERSION, other_scripts.models(choice)),
    )


def _page_of(blank: Page, text: _Text, structure: Structure) -> Page:
    view, found, inference = text.view, text.lines, text.inference
    ink, detection = view.ink, view.detection
    height, width = view.pixels.shape
    is_written = any(any(map(str.isalnum, line.text)) for line in found)
    sheet = Sheet(width, height, [rule.points for rule in detection.rules], detection.warp, ink.reduced)
    lines = with_lone_dashes(
        placed_lines([line for line in found if line.words and is_written], width, height)
    )
    order = _arranged(lines, sheet, inference, structure)
    missed = detection.missed(ink, text.line_boxes)
    flags = page_flags(found, len(missed), ink, text.is_upright, order)
    if not is_written and "ink_without_text" not in flags:
        return blank
    regions = order.regions if is_written else lone_illustrations(sheet)
    page = replace(
        blank, status="read", flags=flags, lines=order.lines, regions=regions, recogniser=text.recogniser
    )
    page = turn_back(replace(page, rotation=view.rotation * is_written), view.rotation)
    return _with_layout(page, ink.reduced, inference) if structure == "layout" and is_written else page
