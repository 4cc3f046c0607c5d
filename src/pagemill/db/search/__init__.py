"""Full-text search over the stored results."""
