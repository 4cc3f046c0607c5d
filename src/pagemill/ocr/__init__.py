"""From a page's pixels to its lines and words in reading order."""
