"""Turn elements of ALTO 4.4 in pixels into an older version or another unit, in place."""

from dataclasses import dataclass

from lxml.etree import SubElement, _Element

from pagemill.export.formats import AltoUnit

_XSI = "http://www.w3.org/2001/XMLSchema-instance"
_PER_INCH = {"mm10": 254, "inch1200": 1200}


@dataclass(frozen=True)
class AltoVersion:
    major: int
    minor: int

    @property
    def namespace(self) -> str:
        return f"http://www.loc.gov/standards/alto/ns-v{self.major}#"

    @property
    def namespaces(self) -> dict[str | None, str]:
        return {None: self.namespace, "xsi": _XSI}

    @property
    def root_attributes(self) -> dict[str, str]:
        schema = f"http://www.loc.gov/standards/alto/v{self.major}/alto-{self.major}-{self.minor}.xsd"
        stated = {"SCHEMAVERSION": f"{self.major}.{self.minor}"} if self.major > 2 else {}
        return {f"{{{_XSI}}}schemaLocation": f"{self.namespace} {schema}"} | stated


# 2.0 is what newspaper programmes ask for, and a reader of 2.1 takes it too.
VERSIONS = {2: AltoVersion(2, 0), 3: AltoVersion(3, 1), 4: AltoVersion(4, 4)}


def convert_unit(page: _Element, unit: AltoUnit, dpi: float) -> None:
    """Edges are rounded rather than lengths, so that what touched or lay inside still does."""
    if unit == "pixel":
        return

    def scaled(pixels: str | int) -> int:
        return round(int(pixels) * _PER_INCH[unit] / dpi)

    for element in page.iter():
        for position, length in (("HPOS", "WIDTH"), ("VPOS", "HEIGHT")):
            if (pixels := element.get(length)) is not None:
                start = int(element.get(position, "0"))
                element.set(length, str(scaled(start + int(pixels)) - scaled(start)))
                if position in element.attrib:
                    element.set(position, str(scaled(start)))
        for name in ("POINTS", "BASELINE"):
            if points := element.get(name):
                pairs = (point.split(",") for point in points.split())
                element.set(name, " ".join(f"{scaled(x)},{scaled(y)}" for x, y in pairs))


def downgrade_description(description: _Element) -> None:
    """For versions 2 and 3."""
    for processing in description.findall("Processing"):
        parts = [part for part in processing if part.tag != "processingCategory"]
        processing.tag = "OCRProcessing"
        del processing[:]
        SubElement(processing, "ocrProcessingStep").extend(parts)


def downgrade_page(page: _Element, major: int) -> None:
    """For versions 2 and 3. Their baseline is one height, which only a level line has."""
    page.set("PROCESSING", page.attrib["PROCESSINGREFS"])
    _drop(page, "PROCESSINGREFS", "ROTATION", "LANG", "OTHERLANGS")
    for line in page.iter("TextLine"):
        if points := line.get("BASELINE"):
            x0, y0, x1, y1 = map(int, points.replace(",", " ").split())
            _drop(line, "BASELINE")
            if abs(x1 - x0) >= abs(y1 - y0):
                line.set("BASELINE", str((y0 + y1) // 2))
        if major == 2:
            # Its Shape.
            del line[0]
    for element in page.iter("TextLine", "TextBlock", "ComposedBlock", "Illustration"):
        _drop(element, "BASEDIRECTION")
        if major == 2:
            if element.tag == "TextBlock" and (language := element.get("LANG")):
                element.set("language", language)
            _drop(element, "LANG", "TAGREFS")


def _drop(element: _Element, *names: str) -> None:
    for name in names:
        if name in element.attrib:
            del element.attrib[name]
