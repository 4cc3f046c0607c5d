"""What Tesseract writes in a way that no one types, and that no search would find."""

import re

# Thai's sara am comes in two parts, and Yiddish double letters as signs that keyboards lack.
_AS_TYPED = {"\u0e4d\u0e32": "\u0e33", "\u05f0": "וו", "\u05f1": "וי", "\u05f2": "יי"}
# The Greek data has a breathing for the apostrophe, and a second theta.
_AS_TYPED |= {"\u1fbd": "’", "ϑ": "θ"}
_UNTYPED = re.compile("|".join(_AS_TYPED))
# It also has the micro sign for a mu.
_MICRO_SIGN = re.compile("\u00b5(?=[ά-ώ\u1f00-\u1ffc])|(?<=[Ά-ώ\u1f00-\u1ffc])\u00b5")
# Signs that are as tall as capitals in old type, but never are capitals after a small letter.
_TALL_SIGN = re.compile("(?<=[а-яі])[ЪЬ]")
# The Greek data lacks the raised dot, and Greek has other quotation marks.
_RAISED_DOT = re.compile('(?<=[ά-ώ\u1f00-\u1ffc])"$')


def mended(word: str) -> str:
    word = _UNTYPED.sub(lambda match: _AS_TYPED[match[0]], word)
    word = _MICRO_SIGN.sub("\u03bc", word)
    word = word if word.startswith('"') else _RAISED_DOT.sub("·", word)
    return _TALL_SIGN.sub(lambda match: match[0].lower(), word)
