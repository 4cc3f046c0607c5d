"""Flower, with pagemill's own pages."""
