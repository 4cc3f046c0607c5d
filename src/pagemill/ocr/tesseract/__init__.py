"""Scripts that the recogniser lacks, read by Tesseract on the lines that the detector found."""
