from itertools import product

from pagemill.db.search.terms import PageTerms, index_entry


def test_an_entry_is_the_same_as_line_by_line():
    for lines in product(["one two", "exam- ", "", "-", "\u0301é 漢-", "x" * 150], repeat=4):
        assert index_entry(lines) == PageTerms(lines).for_index(), lines
