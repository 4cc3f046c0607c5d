"""Find a job's files: walk trees, and scan watched folders."""
