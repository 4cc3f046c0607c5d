"""The format mets: a METS file, and an ALTO file for each page."""
