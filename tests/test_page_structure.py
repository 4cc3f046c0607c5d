import pytest

from pagemill.page_structure import with_structure
from pagemill.results import Line, Page

LEVEL, DOWNWARD = ((0, 0), (90, 0), (90, 9), (0, 9)), ((9, 0), (9, 90), (0, 90), (0, 0))


@pytest.mark.parametrize(
    ("text", "quad", "rotation", "script", "direction"),
    [
        ("Été 1907", LEVEL, 0, "Latn", "ltr"),
        ("A side label", DOWNWARD, 0, "Latn", "ltr"),
        ("12.50", LEVEL, 0, "Zyyy", "ltr"),
        ("Он сказал OK", LEVEL, 0, "Cyrl", "ltr"),
        ("שלום 1907", LEVEL, 0, "Hebr", "rtl"),
        ("北京大学", LEVEL, 0, "Hani", "ltr"),
        ("東京大学の図書館", DOWNWARD, 0, "Jpan", "ttb"),
        ("東京大学の図書館", LEVEL, 90, "Jpan", "ttb"),
        ("東京大学の図書館", DOWNWARD, 270, "Jpan", "ltr"),
    ],
)
def test_script_and_direction(text, quad, rotation, script, direction):
    (line,) = with_structure(Page(1, "read", 99, 99, rotation=rotation, lines=(Line(text, 1, quad),))).lines
    assert (line.script, line.direction) == (script, direction)
