"""From pages of printed lines to running text, and its Markdown. Loads no decoder and no OCR library."""
