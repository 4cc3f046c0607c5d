"""Read the lines that were found."""
