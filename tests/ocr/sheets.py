"""Pages drawn for the tests, and the words to put on them."""

import re
import textwrap
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

from pagemill.documents.page import LoadedPage
from tests.support.needs import require

SERIF, SANS, MONO = "DejaVuSerif.ttf", "DejaVuSans.ttf", "DejaVuSansMono.ttf"
CJK_SANS, CJK_SERIF = "NotoSansCJK-Regular.ttc", "NotoSerifCJK-Regular.ttc"

ENGLISH = (
    "The harbour board met on a wet morning in March to settle the question of the new pier. "
    "Several members thought the cost too high, while others pointed to the ships that had been turned "
    "away during the winter. After a long debate the engineer was asked to prepare a second plan, using "
    "stone from the local quarry and timber already in store. The clerk then read a letter from the "
    "fishermen, who wished to keep their old moorings near the steps. It was agreed that nothing should "
    "be moved before the herring season had ended, and the meeting closed at noon."
)
CHINESE = (
    "档案馆今年整理了三万多份旧报纸和手写的信件。工作人员先把每一页扫描成图像，再用计算机识别其中的文字。"
    "这些资料记录了城市的发展，也保存了普通居民的日常生活。研究者可以按照年代、地点或者人物查找需要的内容。"
    "由于纸张已经发黄变脆，翻阅时必须戴上手套，并且避免阳光直接照射。明年春天，新的阅览室将向公众免费开放。"
)
JAPANESE = (
    "町の図書館では、古い新聞や手紙を大切に保存しています。職員は毎朝ページを丁寧に撮影し、"
    "コンピューターで文字を読み取ります。集められた資料からは、昔の人々の暮らしや港の歴史がよく分かります。"
    "来年の春には新しい閲覧室が完成し、だれでも自由に利用できるようになる予定です。"
)
RUSSIAN = (
    "Городской архив хранит старые газеты и письма жителей. Каждую страницу сначала фотографируют, "
    "а затем бережно убирают в коробку. Новый читальный зал откроется для всех будущей весной."
)
ARABIC = (
    "يحتفظ أرشيف المدينة بالصحف القديمة ورسائل السكان ويتم تصوير كل صفحة ثم توضع بعناية في صندوق "
    "وسوف تفتح قاعة القراءة الجديدة أبوابها للجميع في الربيع القادم"
)


@cache
def font(name, size):
    found = next(Path("/usr/share/fonts").rglob(name), None)
    return ImageFont.truetype(require(found, f"the font {name}"), size)


def wrap(text, width, count=None):
    return textwrap.wrap(text, width)[:count]


def error_rate(read, truth):
    return Levenshtein.distance(read, truth) / len(truth)


class Sheet:
    def __init__(self, width, height, paper=255):
        self.image = Image.new("L", (width, height), paper)
        self.draw = ImageDraw.Draw(self.image)

    def write(self, x, y, lines, size=28, face=SERIF, ink=0, leading=1.4, anchor="la"):
        for number, line in enumerate([lines] if isinstance(lines, str) else lines):
            self.draw.text((x, y + round(number * size * leading)), line, ink, font(face, size), anchor)
        return self

    def write_down(self, x, y, columns, size=32, face=CJK_SERIF):
        """Write vertically, with the first column at `x` and the others to its left."""
        for number, column in enumerate(columns):
            self.draw.text((x - number * size * 1.7, y), column, 0, font(face, size), "mt", direction="ttb")
        return self

    def write_turned(self, x, y, text, clockwise, size=28):
        label = Sheet(round(font(SANS, size).getlength(text)) + 8, size * 3 // 2).write(
            4, 0, text, size, SANS
        )
        self.image.paste(label.image.rotate(-clockwise, expand=True), (x, y))
        return self

    def page(self, anticlockwise=0, dpi=None):
        image = self.image.rotate(anticlockwise, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
        return LoadedPage(1, image.width, image.height, dpi, np.asarray(image))

    def write_mixed_down(self, x, y, text, size=32):
        """One column. Letters and digits stand upright, in one cell within [], and lie sideways within <>."""
        face = font(CJK_SERIF, size)
        for pair, lying, single in re.findall(r"\[(.*?)\]|<(.*?)>|(.)", text):
            if lying:
                label = Sheet(round(face.getlength(lying)) + 8, size + 8)
                label.draw.text((4, size / 2 + 4), lying, 0, face, "lm")
                self.image.paste(label.image.rotate(-90, expand=True), (x - size // 2 - 4, y))
                y += label.image.width
                continue
            if pair or single.isascii():
                self.draw.text((x, y + size / 2), pair or single, 0, face, "mm")
            else:
                self.draw.text((x, y + size / 2), single, 0, face, "mm", direction="ttb")
            y += size
        return self

    def curl(self, drop):
        """Move each point down by `drop(x, y)`."""
        y, x = np.indices(self.image.size[::-1], np.float32)
        moved = cv2.remap(np.asarray(self.image), x, y - drop(x, y), cv2.INTER_LINEAR, borderValue=255)
        self.image = Image.fromarray(moved)
        return self
