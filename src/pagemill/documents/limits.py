"""What one input may hold. Each limit is checked before any pixel is decoded."""

from pagemill.errors import DocumentError

MAX_BYTES = 64 * 2**30
MAX_PAGES = 100_000
# An A0 sheet at 600 dpi has 558 million pixels, and one of 36 by 48 inches 622 million.
MAX_PIXELS = 700_000_000


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise DocumentError(
            "too_large",
            f"The file holds {size:,} bytes; the limit is {MAX_BYTES // 2**30} GiB. "
            "Split it into smaller files.",
        )


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise DocumentError(
            "too_large", f"The file has more than {MAX_PAGES:,} pages. Split it into smaller files."
        )


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise DocumentError(
            "too_large",
            f"The image has {width:,} by {height:,} pixels; the limit is {MAX_PIXELS:,} in all. "
            "Save it at a lower resolution or in parts.",
        )
