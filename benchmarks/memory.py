"""Does memory level off on the real `fast` engine? python -m benchmarks.memory sizes|pdf

`sizes` reads sparse pages, no two of one size. `pdf` reads one long scanned PDF.
"""

import io
import random
import time

import pikepdf
import psutil

from benchmarks.rig import Rig, arguments, resident_mb, rig
from tests.support.system import draw_page

GROUPS = {"lanes": "lane", "device": "device", "clerks": "clerk"}


def write_sizes(system: Rig, pages: int) -> None:
    rng = random.Random(1)
    sizes = zip(
        rng.sample(range(500, 500 + pages), pages), rng.sample(range(300, 300 + pages), pages), strict=True
    )
    for n, size in enumerate(sizes):
        page = draw_page(f"Sheet {n} " + "of the survey " * rng.randrange(3), size).point(
            lambda v: 255 * (v > 127), "1"
        )
        page.save(system.inbox / f"{n:05}.tif", compression="group4")


def write_pdf(system: Rig, pages: int) -> None:
    with pikepdf.new() as pdf:
        for n in range(pages):
            jpeg = io.BytesIO()
            draw_page(f"Folio {n} of the ledger", (1240, 400)).save(jpeg, "JPEG")
            image = pdf.make_stream(
                jpeg.getvalue(), Subtype=pikepdf.Name.Image, Filter=pikepdf.Name.DCTDecode
            )
            image.Width, image.Height, image.BitsPerComponent = 1240, 400, 8
            image.ColorSpace = pikepdf.Name.DeviceGray
            page = pdf.add_blank_page(page_size=(595.2, 192))
            page.Resources = pikepdf.Dictionary(XObject=pikepdf.Dictionary(Scan=image))
            page.Contents = pdf.make_stream(b"595.2 0 0 192 0 0 cm /Scan Do")
        pdf.save(system.inbox / "ledger.pdf")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("kind", choices=["sizes", "pdf"])
    parser.add_argument("--pages", type=int, default=2000)
    args = parser.parse_args()

    with rig(args.database, provider="cpu") as system:
        (write_sizes if args.kind == "sizes" else write_pdf)(system, args.pages)
        system.serve()
        groups = {name: system.processes(word) for name, word in GROUPS.items()}
        groups |= {role: [psutil.Process(getattr(system, role).pid)] for role in ("worker", "coordinator")}
        job = system.submit()
        deadline = time.monotonic() + 3 * args.pages
        print("Peak resident MB in each fifth of the pages")
        for fifth in range(1, 6):
            peaks = dict.fromkeys(groups, 0.0)
            while (now := system.job(job)).pages.done < fifth * args.pages / 5:
                assert time.monotonic() < deadline and not now.pages.failed
                peaks = {name: max(peaks[name], resident_mb(group)) for name, group in groups.items()}
                time.sleep(0.5)
            listed = ", ".join(f"{name} {mb:.0f}" for name, mb in peaks.items())
            print(f"{now.pages.done:6}: {sum(peaks.values()):.0f} ({listed})", flush=True)
        assert system.finish(job).state == "done"


if __name__ == "__main__":
    main()
