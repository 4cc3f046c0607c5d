"""The graphs that really run: derived from the pinned models, and cached."""
