"""Finding tables among a page's words, and their rows, columns and cells."""
