"""Replace the large images of a PDF by access images, wherever they are drawn."""

from collections.abc import Sequence

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream
from PIL import Image

from pagemill.documents.embeddable import Layer
from pagemill.documents.limits import MAX_PIXELS
from pagemill.export.formats.context import ExportContext
from pagemill.export.formats.pdf.access_image import access_layers

_FEWEST_BYTES = 40_000
# What makes an image more than a plain rectangle of pixels.
_KEPT_IF = ("/SMask", "/Mask", "/ImageMask", "/Decode", "/SMaskInData", "/OC", "/StructParent")


def compact_images(pdf: pikepdf.Pdf, context: ExportContext) -> bool:
    """Whether any was replaced. Each becomes a form that draws its layers, so no page's content changes."""
    images = [item for item in pdf.objects if isinstance(item, Stream) and item.get("/Subtype") == Name.Image]
    masks = {image[key].objgen for image in images for key in ("/SMask", "/Mask") if key in image}
    is_changed = False
    for image in images:
        context.progress()
        size = len(image.get_raw_stream_buffer())
        if size < _FEWEST_BYTES or image.objgen in masks or any(key in image for key in _KEPT_IF):
            continue
        if (pixels := _decoded(image)) is not None:
            layers = access_layers(pixels)
            if sum(layer.size for layer in layers) < 0.9 * size:
                _replace(pdf, image, layers)
                is_changed = True
    return is_changed


def _decoded(image: Stream) -> Image.Image | None:
    """None for an image that is bilevel already, or that would not come back in its colours."""
    try:
        stored = pikepdf.PdfImage(image)
        if stored.width * stored.height > MAX_PIXELS or stored.mode not in ("L", "RGB", "P"):
            return None
        pixels = stored.as_pil_image()
        return pixels.convert("L" if pixels.mode == "L" else "RGB")
    except (pikepdf.PikepdfError, NotImplementedError, OSError, ValueError, Image.DecompressionBombError):
        return None


def _replace(pdf: pikepdf.Pdf, image: Stream, layers: Sequence[Layer]) -> None:
    drawing, parts = [], Dictionary()
    for number, layer in enumerate(layers):
        left, top, right, bottom = layer.area
        drawing.append(
            f"q {right - left:.6f} 0 0 {bottom - top:.6f} {left:.6f} {1 - bottom:.6f} cm /Im{number} Do Q"
        )
        parts[f"/Im{number}"] = _image(pdf, layer)
    image.write("\n".join(drawing).encode())
    for key in image.keys() - {"/Length", "/Filter"}:
        del image[key]
    image.Type, image.Subtype = Name.XObject, Name.Form
    image.BBox, image.Resources = Array([0, 0, 1, 1]), Dictionary(XObject=parts)


def _image(pdf: pikepdf.Pdf, layer: Layer) -> Stream:
    own = layer.image
    image = pdf.make_stream(
        own.pieces[0].data,
        Type=Name.XObject,
        Subtype=Name.Image,
        Width=own.width,
        Height=own.height,
        BitsPerComponent=own.bits,
        ColorSpace=Name.DeviceRGB if own.channels == 3 else Name.DeviceGray,
        Filter=Name.CCITTFaxDecode if own.codec == "g4" else Name.DCTDecode,
    )
    if own.codec == "g4":
        image.DecodeParms = Dictionary(K=-1, Columns=own.width, Rows=own.height, BlackIs1=own.is_inverted)
    return image
