"""Applying edits to a page, and finding the edits that an edited file stands for. Nothing here does I/O."""
