import unicodedata

import pytest

from pagemill.transcriptions import TranscribedLine, TranscriptionError, parse_transcription

ALTO = """<?xml version="1.0" encoding="UTF-8"?>
<alto xmlns="http://www.loc.gov/standards/alto/ns-v2#"><Layout>
<Page PHYSICAL_IMG_NR="0" WIDTH="90" HEIGHT="70">
<TextBlock><TextLine ID="a" HPOS="1.0" VPOS="2.0" WIDTH="30.0" HEIGHT="4">
<String CONTENT="Café du port"/></TextLine>
<TextLine><Shape><Polygon POINTS="1 9 8 9 8 12"/></Shape>
<String CONTENT="an"/><String CONTENT="exam"/><HYP CONTENT="-"/></TextLine>
<TextLine><String CONTENT=""/></TextLine></TextBlock></Page></Layout></alto>"""
PAGE = """<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15"><Page>
<ReadingOrder><OrderedGroup><RegionRefIndexed index="1" regionRef="r"/>
<RegionRefIndexed index="0" regionRef="t"/>
</OrderedGroup></ReadingOrder><TextRegion id="r">
<TextLine id="b" custom="readingOrder {index:1;}">
<Word><TextEquiv><Unicode>words</Unicode></TextEquiv></Word></TextLine>
<TextLine id="a" custom="readingOrder {index:0;}"><Coords points="1,2 9,2 9,5"/>
<Word><TextEquiv><Unicode>pler</Unicode></TextEquiv></Word><TextEquiv><Unicode>pier</Unicode></TextEquiv></TextLine>
</TextRegion><TableRegion id="t"><TableCell><TextLine id="c"><TextEquiv><Unicode>cell</Unicode></TextEquiv>
</TextLine></TableCell></TableRegion></Page></PcGts>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_and_xml_are_read_however_they_were_saved(encoding):
    def saved(text):
        return unicodedata.normalize("NFD", text).replace("\n", "\r\n").encode(encoding)

    pages = parse_transcription(saved("Café  du\tport \n\ntwo\n\f\fthree"), "a.gt.txt")
    assert [page.text for page in pages] == ["Café du port\ntwo", "", "three"]
    (page,) = parse_transcription(saved(ALTO), "a.XML")
    assert (page.number, page.width, page.height) == (None, 90, 70)
    assert page.lines == (
        TranscribedLine("Café du port", "a", (1, 2, 31, 6)),
        TranscribedLine("an exam-", None, (1, 9, 8, 12)),
    )


def test_page_follows_its_reading_order_and_a_lines_text_outranks_its_words():
    (page,) = parse_transcription(PAGE.encode(), "a.xml")
    assert page.lines == (
        TranscribedLine("cell", "c"),
        TranscribedLine("pier", "a", (1, 2, 9, 5), ("pler",)),
        TranscribedLine("words", "b"),
    )


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", "one\nCafé\n".encode("cp1252"), "Line 2 is not valid Unicode text. Save the file as UTF-8"),
        ("a.txt", "one".encode("utf-16-le"), "NUL characters"),
        ("a.xml", ALTO.encode()[:200], "not well-formed XML"),
        ("a.xml", b"<mets/>", "neither ALTO nor PAGE"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(name, data, message):
    with pytest.raises(TranscriptionError, match=message):
        parse_transcription(data, name)
