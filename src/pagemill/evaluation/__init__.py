"""Scoring what was read against ground truth."""
