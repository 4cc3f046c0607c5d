"""A document's language, for screen readers and fonts. Results record only scripts, so it is an estimate."""

from pagemill.page_structure import script_of
from pagemill.reflow.joining import Vocabulary

_OF_SCRIPT = {"Jpan": "ja", "Kore": "ko", "Hani": "zh", "Grek": "el", "Thai": "th", "Zyyy": "und"}
# Frequent words that the languages do not share.
_MARKERS = {
    "en": "the and of with that which this from are",
    "de": "der und das mit nicht von ist für auf",
    "fr": "les et est dans pour une sur qui au",
    "es": "el los las y pero sus más fue según",
    "it": "della che di per gli sono nel delle è",
    "pt": "não uma os ao são em pelo foi também",
    "nl": "het een van zijn niet voor wordt ook aan",
}
_LEAST_SHARE = 0.04
_SAMPLE = 2000


def language_tag(vocabulary: Vocabulary) -> str:
    """A BCP 47 tag. Where the language is not plain, it names only the script: und-Cyrl."""
    counts = vocabulary.counts
    script = script_of("".join(word for word, _ in counts.most_common(_SAMPLE)))
    scores = sorted((sum(counts[word] for word in words.split()), tag) for tag, words in _MARKERS.items())
    (second, _), (best, tag) = scores[-2:]
    if script == "Latn" and best >= max(2, 2 * second, _LEAST_SHARE * counts.total()):
        return tag
    return _OF_SCRIPT.get(script, f"und-{script}")
