"""Native text as the page shows it: accents, raised figures, letter-spacing, clipping, unmapped glyphs."""

import pikepdf
import pytest
from pikepdf import Dictionary, Name

from tests.documents.build import (
    PROSE,
    add_page,
    helvetica,
    load,
    mapped_font,
    one_page,
    place,
    save,
    text,
    texts,
)

ACCENTS = "dieresis acute caron dotlessi cedilla macron circumflex ogonek"


def shown(folder, operators, before="", font=None):
    content = f"{before} BT /F 10 Tf 30 300 Td {operators} ET"
    return texts(load(one_page(folder, content, font=font)))


def tracked(words, gap):
    return "[" + f" {-gap} ".join(f"({letter})" for letter in words) + "] TJ"


def cells(*rows, pitch):
    placed = ((30 + pitch * x, 300 - 14 * y, c) for y, row in enumerate(rows) for x, c in enumerate(row))
    return " ".join(f"1 0 0 1 {x} {y} Tm ({cell}) Tj" for x, y, cell in placed)


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        (r"[(Herr M) -111 (\200) 444 (uller)] TJ", ["Herr Müller"]),
        (r"[(Mu) 444 (\200) -111 (ller kam)] TJ", ["Müller kam"]),
        (r"[(na) 28 (\200) 305 (\203ve)] TJ", ["naïve"]),
        (r"(an ) Tj 2.5 Ts [-167 (\201)] TJ 0 Ts [500 (Ecole)] TJ", ["an École"]),
        (r"[(gar) -83 (\204) 416 (con, Dvo\202) 333 (rak)] TJ", ["garçon, Dvořak"]),
        (r"[(ma) 400 (\207) -67 (ka)] TJ", ["mąka"]),
        (r"(Kr) Tj -2.5 Ts [305 (.)] TJ 0 Ts [-27 (ta)] TJ", ["Kṛta"]),
        (r"(Bras) Tj -2.5 Ts [389 (,)] TJ 0 Ts [-111 (ov)] TJ", ["Brașov"]),
        (r"(ab) Tj -8 Ts [444 (\205)] TJ 0 Ts [-111 (a)] TJ", ["aḇa"]),
        (r"(Vi) Tj 2 Ts [-111 (\201)] TJ 0 Ts [333 (\206) 444 (et)] TJ", ["Viết"]),
        (r"(Muller) Tj 9.44 0 Td (\200) Tj", ["Müller"]),
        (r"[(it\201s `x` a^b ~c P) 180 (. Y) 180 (,)] TJ", ["it´s `x` a^b ~c P. Y,"]),
        (r"(none) Tj 0 -10 Td (^^^^) Tj 0 -10 Td (none) Tj", ["none", "^^^^", "none"]),
    ],
)
def test_an_accent_joins_the_letter_that_it_stands_on(tmp_path, operators, expected):
    names = [Name(f"/{name}") for name in ACCENTS.split()]
    font = helvetica(Encoding=Dictionary(Differences=[128, *names], BaseEncoding=Name.WinAnsiEncoding))
    assert shown(tmp_path, operators, font=font) == expected


def small(figures, rise=4):
    return f" /F 7 Tf {rise} Ts ({figures}) Tj /F 10 Tf 0 Ts "


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        ("(in 1874) Tj" + small("3") + "( and) Tj", "in 1874³ and"),
        ("(10) Tj" + small("-12") + "( m, Ca) Tj" + small("2+"), "10⁻¹² m, Ca²⁺"),
        ("(said.) Tj" + small("1,2"), "said.¹,²"),
        (small("14") + "( See above) Tj", "¹⁴ See above"),
        ("(10) Tj .7 0 0 .7 41.2 304 Tm (6) Tj", "10⁶"),
        ("(10) Tj 4 Ts (6) Tj", "10⁶"),
        ("(the 4) Tj" + small("th"), "the 4th"),
        ("(No) Tj" + small("12", 0), "No12"),
        ("(H) Tj" + small("2", -2) + "(5 and C) Tj" + small("6", -2), "H25 and C6"),
    ],
)
def test_raised_figures_are_superscripts(tmp_path, operators, expected):
    assert shown(tmp_path, operators) == [expected]


def test_the_uneven_words_of_an_ocr_layer_are_not_raised(tmp_path):
    assert shown(tmp_path, "(page ) Tj" + small("12")) == ["page ¹²"]
    layer = "3 Tr (page ) Tj" + small("12")
    assert shown(tmp_path, layer, before="0 0 m " + "1 1 l " * 8 + "S") == ["page 12"]


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        (tracked("ANNUAL REPORT OF 1874", 300), "ANNUAL REPORT OF 1874"),
        (tracked("HARBOUR OFFICE", 800), "HARBOUR OFFICE"),
        (tracked("NOTICE", 200), "NOTICE"),
        ("[(W) -170 (A) -180 (T) -250 (E) -250 (R) -600 (T) -130 (A) -250 (X)] TJ", "WATER TAX"),
        ("(Herr ) Tj [-250] TJ" + tracked("Braun", 250) + "(, der kam) Tj", "Herr Braun, der kam"),
        ("[(Herr) -250] TJ" + tracked("Braun", 250) + "[-500 (kam)] TJ", "Herr Braun kam"),
        ("(A N N U A L   R E P O R T) Tj", "ANNUAL REPORT"),
        ("[(let) -333 (x) -333 (a) -333 (z) -333 (vary)] TJ", "let x a z vary"),
        ("(M T W T F S S) Tj", "M T W T F S S"),
        (tracked("ABCD", 400), "A B C D"),
        (tracked("1572", 400), "1 5 7 2"),
        (tracked("a+b=c", 250), "a + b = c"),
        (tracked("YNXY", 900), "Y N X Y"),
        (cells("MIWAL", pitch=12), "M I W A L"),
    ],
)
def test_letter_spaced_words_are_words(tmp_path, operators, expected):
    assert shown(tmp_path, operators) == [expected]


def test_narrow_columns_of_letters_stay_apart(tmp_path):
    assert shown(tmp_path, cells("SEAB", "BASE", pitch=10)) == ["S E A B", "B A S E"]


@pytest.mark.parametrize(
    ("clip", "expected"),
    [
        ("0 290 300 30 re W n", ["first line"]),
        ("0 0 48 400 re W n", ["first", "low"]),
        ("0 290 300 30 re W n 0 0 48 400 re W* n", ["first"]),
        ("0 290 300 30 re 0 0 9 9 re W n", ["first line"]),
        ("0 0 m 300 0 l 300 400 l 0 400 l 0 320 l 200 320 l 200 290 l 0 290 l W n", ["low"]),
        ("0 290 m 0 340 150 340 150 290 c W n", ["first line"]),
        ("0 299 300 8 re W n", ["first line"]),
    ],
)
def test_clipped_text_is_left_out(tmp_path, clip, expected):
    assert shown(tmp_path, "(first line) Tj 0 -40 Td (low) Tj", clip) == expected


def test_a_form_clips_to_its_box_and_is_clipped_by_the_page(tmp_path):
    pdf = pikepdf.new()
    resources = Dictionary(Font=Dictionary(F=helvetica()))
    rows = text(["beyond the box", "seen", "clipped by the page"], y=100).encode()
    keys = {"BBox": [0, 0, 200, 95], "Matrix": [1, 0, 0, 1, 0, 50], "Resources": resources}
    form = pdf.make_stream(rows, Subtype=Name.Form, **keys)
    add_page(pdf, "0 250 300 150 re W n " + place((2, 0, 0, 2, 0, 5)), form)
    assert texts(load(save(pdf, tmp_path))) == ["seen"]


def test_text_that_is_drawn_once_for_each_part_of_it_stays_whole(tmp_path):
    parts = "".join(f"q {x} 0 90 400 re W n {text(PROSE[:1])} Q " for x in (0, 90, 180))
    assert texts(load(one_page(tmp_path, parts))) == PROSE[:1]


def test_text_in_what_may_be_a_hole_of_the_clip_is_read_from_pixels(tmp_path):
    content = "0 0 300 400 re 20 340 260 30 re W* n " + text()
    assert load(one_page(tmp_path, content)).pixels is not None


@pytest.mark.parametrize(
    ("line", "is_native"),
    [
        ("(the ofXce) Tj", False),
        ("(Xrst of all) Tj", False),
        ("(the of) Tj /S 10 Tf (X) Tj /F 10 Tf (ce) Tj", False),
        ("(in 18X4) Tj", False),
        ("(in XZ) Tj", False),
        ("(X an item) Tj", True),
        ("(a X b) Tj", True),
        ("/S 10 Tf (•) Tj /F 10 Tf (item) Tj", True),
        ("(a) Tj /S 10 Tf (X) Tj /F 10 Tf (b) Tj", True),
    ],
)
def test_an_unmapped_glyph_in_a_word_is_not_trusted(tmp_path, line, is_native):
    pdf = pikepdf.new()
    meanings = {"X": "\ue001", "Z": "\ufffd", "\x95": "\ue002"}
    page = add_page(pdf, text() + f"BT /F 10 Tf 30 40 Td {line} ET", font=mapped_font(pdf, meanings))
    page.Resources.Font.S = mapped_font(pdf, meanings)
    assert (load(save(pdf, tmp_path)).pixels is None) == is_native


def test_a_list_of_short_items_with_unmapped_bullets_is_native(tmp_path):
    pdf = pikepdf.new()
    add_page(pdf, text(["X tea", "X rum", "X salt"]), font=mapped_font(pdf, {"X": "\uf0a7"}))
    assert load(save(pdf, tmp_path)).pixels is None
