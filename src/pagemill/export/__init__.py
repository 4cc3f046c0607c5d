"""Output files, made from stored results."""
