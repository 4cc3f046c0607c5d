"""Finding words and phrases in stored results."""
