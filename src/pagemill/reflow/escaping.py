"""Recognised text as it must be written to stay text in XML, HTML and Markdown."""

import html
import re

# XML cannot hold these even as references. Control characters become their symbols, such as ␛.
_UNWRITABLE = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"} | dict.fromkeys(
    (*range(0xD800, 0xE000), 0xFFFE, 0xFFFF), 0xFFFD
)
# An underscore within a word and an ampersand that begins no reference are no markup, and stay readable.
_INLINE = r"[\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#^]"
_AUTOLINK = r":(?=//)|(?<=[wW]{3})\."
_BLOCK_START = re.compile(r"^(?=>|[-+](?: |$)|--)|^\d+(?=[.)](?: |$))")


def writable(text: str) -> str:
    return text if text.isprintable() else text.translate(_UNWRITABLE)


def single_line(text: str) -> str:
    """Writable, with one space for each run of spaces and line breaks."""
    return re.sub("[ \t\n\r\x85\u2028\u2029]+", " ", writable(text)).strip()


def html_text(text: str) -> str:
    return html.escape(single_line(text), quote=False)


def html_attribute(text: str) -> str:
    return html.escape(single_line(text))


def markdown_inline(text: str) -> str:
    """For a heading, a table's cell or a picture's description."""
    # Many renderers take what lies between two dollar signs for a formula.
    markup = _INLINE + r"|\$" * (text.count("$") > 1)
    # Within an address that GFM makes a link, backslashes would show. So such a word must not become one.
    return " ".join(
        re.sub(f"{markup}|{_AUTOLINK}", r"\\\g<0>", word) if re.search(markup, word) else word
        for word in single_line(text).split(" ")
    )


def markdown_paragraph(text: str) -> str:
    """For text that begins a line, where a dash or a number would begin a list."""
    return _BLOCK_START.sub(r"\g<0>\\", markdown_inline(text), count=1)
