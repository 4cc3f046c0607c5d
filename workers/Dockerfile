# The workers. From the repository's root, with the target cpu, vulkan or cuda:
#   docker build -f workers/Dockerfile --target cuda -t pagemill-worker-cuda .
FROM python:3.11-slim-trixie AS base

RUN --mount=target=/source pip install --no-cache-dir -c /source/constraints.txt "/source[postgres,s3,heic,tesseract]"

# Tesseract's data, by its own names. docs/languages.md lists the others.
ARG LANGUAGES="osd ara ben bul ell fas grc heb hin kor rus srp tam tha ukr urd vie yid"
RUN apt-get update \
    && apt-get install -y --no-install-recommends $(printf 'tesseract-ocr-%s ' $LANGUAGES) \
    && rm -rf /var/lib/apt/lists/*

# Open to any user, because the container may be run as whoever owns the scans.
RUN useradd --uid 1000 --create-home pagemill \
    && install -d -m 1777 /var/lib/pagemill /var/cache/pagemill
ENV PAGEMILL_HOME=/var/lib/pagemill XDG_CACHE_HOME=/var/cache/pagemill
WORKDIR /var/lib/pagemill
ENTRYPOINT ["pagemill"]


# AMD and Intel cards, through Mesa's drivers.
FROM base AS vulkan
RUN apt-get update \
    && apt-get install -y --no-install-recommends libvulkan1 mesa-vulkan-drivers \
    && rm -rf /var/lib/apt/lists/* \
    && pagemill sbom -o /usr/share/doc/pagemill
USER 1000
CMD ["worker", "--provider", "webgpu"]


# CUDA and cuDNN come as wheels. The NVIDIA Container Toolkit adds the host's driver.
FROM base AS cuda
RUN version=$(python -c "from importlib.metadata import version; print(version('onnxruntime'))") \
    && pip uninstall -y onnxruntime \
    && pip install --no-cache-dir "onnxruntime-gpu[cuda,cudnn]==$version" \
    && pagemill sbom -o /usr/share/doc/pagemill
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
CMD ["worker", "--provider", "cuda"]


FROM base AS cpu
RUN pagemill sbom -o /usr/share/doc/pagemill
USER 1000
CMD ["worker", "--provider", "cpu"]
