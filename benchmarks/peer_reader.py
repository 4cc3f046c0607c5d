"""Runs in a peer's own environment: reads the images named on stdin, and answers each with a JSON line."""

import json
import os
import subprocess
import sys
from pathlib import Path

TESSERACT_LANGUAGES = {"en": "eng", "fr": "fra", "de": "deu"}


def rapidocr(cuda=False):
    import cv2
    import onnxruntime
    from rapidocr import RapidOCR

    # One thread, like every other contender: idle threads that spin would count against it.
    cv2.setNumThreads(1)
    if cuda:
        onnxruntime.preload_dlls()
    settings = {"intra_op_num_threads": 1, "inter_op_num_threads": 1, "use_cuda": cuda}
    settings = {f"EngineConfig.onnxruntime.{name}": value for name, value in settings.items()}
    engine = RapidOCR(params=settings | {"Global.log_level": "error"})

    def read(path, _language):
        text = "\n".join(engine(path).txts or ())
        provider = engine.text_rec.session.session.get_providers()[0]
        assert provider.startswith("CUDA" if cuda else "CPU"), provider
        return text

    return read


def faster_paddle():
    from faster_paddle import OcrEngine

    engine = OcrEngine(model_size="small", threads=1)
    return lambda path, _language: engine.ocr(Path(path).read_bytes())["text"]


def tesseract():
    def read(path, language):
        model = "frk" if Path(path).parent.name == "fraktur" else TESSERACT_LANGUAGES.get(language, "eng")
        command = ["tesseract", path, "-", "-l", model]
        return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout

    os.environ["OMP_THREAD_LIMIT"] = "1"
    return read


READERS = {
    "rapidocr": rapidocr,
    "rapidocr-cuda": lambda: rapidocr(cuda=True),
    "faster-paddle": faster_paddle,
    "tesseract": tesseract,
}


def main():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    read = READERS[sys.argv[1]]()
    for line in sys.stdin:
        before = sum(os.times()[:4])
        text = read(*json.loads(line))
        print(json.dumps([text, sum(os.times()[:4]) - before]), file=answers, flush=True)


if __name__ == "__main__":
    main()
