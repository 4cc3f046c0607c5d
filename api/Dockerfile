# The API, the coordinator and the dashboard. From the repository's root:
#   docker build -f api/Dockerfile -t pagemill-api .
FROM python:3.11-slim-trixie

RUN --mount=target=/source pip install --no-cache-dir -c /source/constraints.txt "/source[postgres,s3,heic,tesseract]"

# For training with a language named. The list is that of workers/Dockerfile.
ARG LANGUAGES="osd ara ben bul ell fas grc heb hin kor rus srp tam tha ukr urd vie yid"
RUN apt-get update \
    && apt-get install -y --no-install-recommends $(printf 'tesseract-ocr-%s ' $LANGUAGES) \
    && rm -rf /var/lib/apt/lists/*

# Open to any user, because the container may be run as whoever owns the scans.
RUN useradd --uid 1000 --create-home pagemill \
    && install -d -m 1777 /var/lib/pagemill /var/cache/pagemill \
    && pagemill sbom -o /usr/share/doc/pagemill
ENV PAGEMILL_HOME=/var/lib/pagemill XDG_CACHE_HOME=/var/cache/pagemill
USER 1000
WORKDIR /var/lib/pagemill

EXPOSE 8000 5555
ENTRYPOINT ["pagemill"]
CMD ["api", "--host", "0.0.0.0"]
