"""A font without ink, built for each document.

A code stands for a character at one width. So a whole line is one string in which every word still fills
its own box. Stretching word by word instead would make each word an object, and PDFium sorts those
from left to right, which reverses a page that is upside down.
"""

import io
import zlib
from collections.abc import Callable

import pikepdf
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pikepdf import Array, Dictionary, Name

# In thousandths of the font's size. Widths are counted in steps.
ASCENT, DESCENT, STEP = 800, -200, 50
WIDEST = 200

_LAST_CODE = 0xFFFF
_NAME = "PagemillInkless"
# Seconds since 1904. Fixed, so that the same text gives the same font.
_BUILT = 3_800_000_000
_CMAP_START = """/CIDInit /ProcSet findresource begin
12 dict begin
begincmap
/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def
/CMapName /Adobe-Identity-UCS def
/CMapType 2 def
1 begincodespacerange
<0000> <FFFF>
endcodespacerange
"""
_CMAP_END = "endcmap\nCMapName currentdict /CMap defineresource pop\nend\nend\n"


def deflated(pdf: pikepdf.Pdf, data: bytes) -> pikepdf.Stream:
    return pdf.make_stream(zlib.compress(data), Filter=Name.FlateDecode)


class _Codes(dict[int, str]):
    """A table for `str.translate` that gives out codes as characters are met."""

    def __init__(self, assign: Callable[[str], str]) -> None:
        self._assign = assign

    def __missing__(self, character: int) -> str:
        self[character] = code = self._assign(chr(character))
        return code


class Font:
    """`reference` can be used at once, and is filled in by `finish`."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._meanings: list[tuple[str, int]] = []
        self._codes: dict[int, _Codes] = {}
        self.reference = pdf.make_indirect(Dictionary(Type=Name.Font))

    def has_room(self, characters: int) -> bool:
        return len(self._meanings) + characters < _LAST_CODE

    def encode(self, text: str, steps: int) -> str:
        """Hexadecimal codes for characters that are each so many steps wide."""
        if steps not in self._codes:
            self._codes[steps] = _Codes(lambda character: self._assign(character, steps))
        return text.translate(self._codes[steps])

    def _assign(self, character: str, steps: int) -> str:
        self._meanings.append((character, steps))
        return f"{len(self._meanings):04X}"

    def finish(self) -> None:
        pdf = self._pdf
        widths = sorted({steps for _, steps in self._meanings})
        glyphs = {steps: index.to_bytes(2) for index, steps in enumerate(widths, 1)}
        program = _program(widths)
        file = deflated(pdf, program)
        file.Length1 = len(program)
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=Name(f"/{_NAME}"),
            Flags=4,
            FontBBox=[0, DESCENT, STEP * max(widths, default=1), ASCENT],
            ItalicAngle=0,
            Ascent=ASCENT,
            Descent=DESCENT,
            CapHeight=ASCENT,
            StemV=80,
            FontFile2=file,
        )
        descendant = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=Name(f"/{_NAME}"),
            CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            FontDescriptor=pdf.make_indirect(descriptor),
            W=[1, [STEP * steps for _, steps in self._meanings]],
            CIDToGIDMap=deflated(pdf, b"\0\0" + b"".join(glyphs[steps] for _, steps in self._meanings)),
        )
        self.reference.Subtype = Name.Type0
        self.reference.BaseFont = Name(f"/{_NAME}")
        self.reference.Encoding = Name("/Identity-H")
        self.reference.DescendantFonts = Array([pdf.make_indirect(descendant)])
        self.reference.ToUnicode = deflated(pdf, self._to_unicode())

    def _to_unicode(self) -> bytes:
        pairs = [
            f"<{code:04X}> <{character.encode('utf-16-be').hex()}>\n"
            for code, (character, _) in enumerate(self._meanings, 1)
        ]
        # A section may hold 100 entries at most.
        sections = (pairs[start : start + 100] for start in range(0, len(pairs), 100))
        body = "".join(f"{len(part)} beginbfchar\n{''.join(part)}endbfchar\n" for part in sections)
        return (_CMAP_START + body + _CMAP_END).encode()


def _program(widths: list[int]) -> bytes:
    """TrueType with a glyph for each width."""
    advances = {".notdef": STEP} | {f"w{steps}": STEP * steps for steps in widths}
    outlines = {}
    for name, advance in advances.items():
        # A diagonal encloses nothing, so viewers that paint selected text show no blot, yet it spans the box
        # from which PDFium takes a character's extent.
        pen = TTGlyphPen(None)
        pen.moveTo((0, DESCENT))
        pen.lineTo((advance, ASCENT))
        pen.closePath()
        outlines[name] = pen.glyph()
    builder = FontBuilder(1000, isTTF=True)
    builder.updateHead(created=_BUILT, modified=_BUILT)
    builder.setupGlyphOrder(list(advances))
    builder.setupCharacterMap({})
    builder.setupGlyf(outlines)
    builder.setupHorizontalMetrics({name: (advance, 0) for name, advance in advances.items()})
    builder.setupHorizontalHeader(ascent=ASCENT, descent=DESCENT)
    builder.setupNameTable({"familyName": _NAME, "styleName": "Regular", "psName": _NAME}, mac=False)
    builder.setupPost(keepGlyphNames=False)
    program = io.BytesIO()
    builder.save(program)
    return program.getvalue()
