"""The coordinator role: everything that happens to a job besides the reading of its pages."""
