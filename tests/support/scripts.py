"""Pages drawn in many scripts, with their text."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pagemill.documents.page import LoadedPage
from pagemill.language_data import LanguageData
from pagemill.languages import LANGUAGES
from tests.support import needs

_NOTO = Path("/usr/share/fonts/truetype/noto")
FONTS = {
    "ar": _NOTO / "NotoNaskhArabic-Regular.ttf",
    "he": Path("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf"),
    "hi": _NOTO / "NotoSansDevanagari-Regular.ttf",
    "ko": Path("/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc"),
    "th": _NOTO / "NotoSerifThai-Regular.ttf",
}
TEXTS = {
    "ar": [
        "وصلت السفينة إلى الميناء في صباح يوم الخميس",
        "وكان على متنها عدد كبير من التجار والمسافرين",
        "ثم نقل العمال صناديق الكتب إلى مكتبة المدينة",
        "حيث تحفظ الوثائق القديمة منذ أكثر من مائة عام",
        "وقد كتب المدير رسالة طويلة إلى وزارة الثقافة",
        "يطلب فيها بناء قاعة جديدة للقراءة والبحث",
    ],
    "he": [
        "האונייה הגיעה אל הנמל ביום חמישי בבוקר",
        "ועל סיפונה היו סוחרים ונוסעים רבים מאוד",
        "הפועלים העבירו 250 ארגזים אל ספריית העיר",
        "שבה נשמרים המסמכים הישנים זה מאה שנים",
        "המנהל כתב מכתב ארוך אל משרד התרבות",
        "וביקש לבנות אולם חדש לקריאה ולמחקר",
    ],
    "hi": [
        "जहाज गुरुवार की सुबह बंदरगाह पर पहुंचा",
        "उस पर बहुत से व्यापारी और यात्री सवार थे",
        "मजदूर किताबों को नगर के पुस्तकालय में ले गए",
        "जहां पुराने दस्तावेज सौ साल से रखे हुए हैं",
        "निदेशक ने संस्कृति मंत्रालय को लंबा पत्र लिखा",
        "और पढ़ने के लिए एक नया कमरा बनाने की मांग की",
    ],
    "ko": [
        "배는 목요일 아침에 항구에 도착하였다",
        "많은 상인과 여행자가 그 배에 타고 있었다",
        "일꾼들은 책 상자를 시립 도서관으로 옮겼다",
        "그곳에는 오래된 문서가 백 년 동안 보관되어 있다",
        "관장은 문화부에 긴 편지를 써서 보냈다",
        "그리고 새로운 열람실을 지어 달라고 요청하였다",
    ],
    "th": [
        "เรือมาถึงท่าเรือในเช้าวันพฤหัสบดี",
        "บนเรือมีพ่อค้าและนักเดินทางจำนวนมาก",
        "คนงานขนหนังสือไปยังห้องสมุดของเมือง",
        "ซึ่งเก็บเอกสารเก่าไว้ นานกว่าหนึ่งร้อยปี",
        "ผู้อำนวยการเขียนจดหมายถึงกระทรวงวัฒนธรรม",
        "เพื่อขอสร้างห้องอ่านหนังสือแห่งใหม่",
    ],
    "vi": [
        "Con tàu đã cập bến vào buổi sáng ngày thứ năm",
        "Trên tàu có rất nhiều thương nhân và hành khách",
        "Công nhân chuyển những thùng sách đến thư viện",
        "nơi tài liệu cũ được lưu giữ hơn một thế kỷ",
        "Giám đốc đã viết một bức thư dài gửi lên bộ",
        "để đề nghị xây dựng một phòng đọc mới",
    ],
    "ru": [
        "Корабль пришёл в гавань в четверг утром,",
        "и на его борту было много купцов и путников.",
        "Рабочие отвезли 250 ящиков в библиотеку,",
        "где уже сто лет хранятся старые документы.",
        "Директор написал длинное письмо министру",
        "и попросил построить новый читальный зал.",
    ],
    "el": [
        "Το πλοίο έφτασε στο λιμάνι την Πέμπτη το πρωί",
        "με πολλούς εμπόρους και ταξιδιώτες.",
        "Οι εργάτες μετέφεραν τα βιβλία στη βιβλιοθήκη,",
        "όπου φυλάσσονται τα παλαιά έγγραφα.",
        "Ο διευθυντής έγραψε μια μεγάλη επιστολή",
        "και ζήτησε ένα νέο αναγνωστήριο.",
    ],
}


def require(*codes: str) -> None:
    """Skip unless these languages can be read, and their scripts found."""
    data = LanguageData.find()
    names = ["osd", *(LANGUAGES[code].data for code in codes)]
    needs.require(all(map(data.has, names)), f"the extra tesseract, and its data {', '.join(names)}")


def only(folder: Path, *names: str) -> LanguageData:
    """A folder with some of the system's data."""
    folder.mkdir(exist_ok=True)
    for name in names:
        shutil.copy(LanguageData.find().path(name), folder)
    return LanguageData(folder)


def write(image: Image.Image, code: str, lines: Sequence[str], x: int, y: int, size: int = 34) -> None:
    """`x` is where the lines begin: at their right end, if they run from there."""
    font = ImageFont.truetype(FONTS.get(code, _NOTO / "NotoSerif-Regular.ttf"), size)
    anchor, direction = ("rs", "rtl") if code in ("ar", "he") else ("ls", "ltr")
    for row, line in enumerate(lines, 1):
        place = x, y + row * 1.8 * size
        ImageDraw.Draw(image).text(place, line, 20, font, anchor, direction=direction)


def drawn(code: str, lines: Sequence[str] | None = None) -> Image.Image:
    lines = lines or TEXTS[code]
    image = Image.new("L", (1000, 70 + 62 * len(lines)), 250)
    write(image, code, lines, 950 if code in ("ar", "he") else 50, 20)
    return image


def loaded(image: Image.Image) -> LoadedPage:
    return LoadedPage(1, image.width, image.height, 200, np.array(image))
