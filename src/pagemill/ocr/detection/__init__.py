"""Find where the lines of a page are."""
