"""Volumes: a folder or a ZIP file of page images as one document."""
