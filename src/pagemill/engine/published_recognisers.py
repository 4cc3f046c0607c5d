"""Recognisers on the hub that `models add` knows by name. The project has run none of them."""

from pagemill.profiles import ModelSpec, PinnedFile

# By short name: what each reads, and its pinned files.
PUBLISHED_RECOGNISERS: dict[str, tuple[str, ModelSpec]] = {
    "eslav": (
        "Russian, Ukrainian, Belarusian",
        ModelSpec(
            "eslav_PP-OCRv5_mobile_rec_onnx",
            "9a32171fc5718746875e1a261818884517975013",
            PinnedFile(
                "inference.onnx", 7887627, "b3018ef2b09a0250b6e0c8e871c927098363e5fd4df890cc68e8358eb0aaf1bd"
            ),
            PinnedFile(
                "inference.yml", 4538, "025039bac23eb4a308efcefa4d58eab3af440767815c6ba6938468bf6353ee5a"
            ),
        ),
    ),
    "cyrillic": (
        "Cyrillic in general",
        ModelSpec(
            "cyrillic_PP-OCRv5_mobile_rec_onnx",
            "2cef88145434beb8afa9dd82d77d799eb1ad7b29",
            PinnedFile(
                "inference.onnx", 8048799, "5371ee1ddaa7983cc62d0818d99e982b6804638c85e4f960d59a574094e172e5"
            ),
            PinnedFile(
                "inference.yml", 6991, "5c76cc91fa98410178a09f498db10050d0ec1634a660053d3005ab7be581f501"
            ),
        ),
    ),
    "el": (
        "modern Greek",
        ModelSpec(
            "el_PP-OCRv5_mobile_rec_onnx",
            "8152b89d2ee0e1d4c92decab75fe75e5e3d836b6",
            PinnedFile(
                "inference.onnx", 7808735, "2acf17fcaea2bc81b878e311e6263b8885f48bb03796f75f9f30ed3242bbaa6d"
            ),
            PinnedFile(
                "inference.yml", 3317, "17d85b2fe2d2f24cd4ab07bcbc33e0c126859b956ced36e281dc65e2d0c1f0bf"
            ),
        ),
    ),
    "arabic": (
        "Arabic, Persian, Urdu, Uyghur",
        ModelSpec(
            "arabic_PP-OCRv5_mobile_rec_onnx",
            "14aaedcd75825982689ecf5cd64ab33ee083215a",
            PinnedFile(
                "inference.onnx", 7998947, "799113ebf267fbe742deb99eb36e8d42c9ddc5291ceacf92add41b4d52a59110"
            ),
            PinnedFile(
                "inference.yml", 6165, "21368419e6c016c31db55d316d59e11c128e1913e6e6fe10287084710043d3a6"
            ),
        ),
    ),
    "korean": (
        "Hangul",
        ModelSpec(
            "korean_PP-OCRv5_mobile_rec_onnx",
            "5c6f574b8e2230adf4287b33e736d71b9fabd28e",
            PinnedFile(
                "inference.onnx", 13418787, "92f0b7785e64fc9090106a241cf4c1eb97472824558272751b88a2a4476d3a08"
            ),
            PinnedFile(
                "inference.yml", 96039, "f757fa1c40e99edcf27e9cce879b93eb2a51fa46f5ef39095689b8c37dd75998"
            ),
        ),
    ),
    "th": (
        "Thai",
        ModelSpec(
            "th_PP-OCRv5_mobile_rec_onnx",
            "1d4adbbafb1034a2fd6618498575b81ea7b69f69",
            PinnedFile(
                "inference.onnx", 7891015, "27618be66018f8598ac0a526a593f9f1cebf794e7eded93428e8fb016e537f5f"
            ),
            PinnedFile(
                "inference.yml", 4667, "f6ba7fefc38ca1ff398ddafa75d67d16e0b3757c4e6c833adffee98a981766c9"
            ),
        ),
    ),
    "devanagari": (
        "Devanagari",
        ModelSpec(
            "devanagari_PP-OCRv5_mobile_rec_onnx",
            "251aec19e36739540d35e2cc943f6aa7503b98e5",
            PinnedFile(
                "inference.onnx", 7912311, "cb789212ce96c69d3e74728ae4309d179281d68cb3945d0616b67cafab41c986"
            ),
            PinnedFile(
                "inference.yml", 5027, "9bd172dd26440c8ce94d1cde5d5baea6aefdc7cf3c5c8492e0beedef656d4e54"
            ),
        ),
    ),
    "ta": (
        "Tamil",
        ModelSpec(
            "ta_PP-OCRv5_mobile_rec_onnx",
            "0db89798af0d5218fad9ea7ace0557526e9077f1",
            PinnedFile(
                "inference.onnx", 7885691, "c6d2b682d2a0ea4cb1fccdba295976f93fd439964d16cdc666cadef531accbee"
            ),
            PinnedFile(
                "inference.yml", 4579, "88a28f5a1bb30cabe38a0985cb5e6619fa4f0c7c78e57a08274674228c5219a6"
            ),
        ),
    ),
    "te": (
        "Telugu",
        ModelSpec(
            "te_PP-OCRv5_mobile_rec_onnx",
            "f1197c83430241c58c64b0952b3a80366d04eeba",
            PinnedFile(
                "inference.onnx", 7898759, "8238bfc46d4cffe720ed6706e3842802467343497428693ff2bfb4e6b3caa36b"
            ),
            PinnedFile(
                "inference.yml", 4795, "acebbe53f1831bf28ddfed75aedf58225d7aa5d09100c1d5a9140a2a53b137ce"
            ),
        ),
    ),
    "latin": (
        "Latin",
        ModelSpec(
            "latin_PP-OCRv5_mobile_rec_onnx",
            "89d3a50e2c27e2e7cceeab0e944c25c807d5db4f",
            PinnedFile(
                "inference.onnx", 8042023, "7888113072263cb471b93f66dd5e2ad70548dc526fa1ace760d0d973dd121498"
            ),
            PinnedFile(
                "inference.yml", 6817, "0bbe984570f597af3638e50bdf2e8276f3ab26a61966096538b3b0d1849f5c84"
            ),
        ),
    ),
}
