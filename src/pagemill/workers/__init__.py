"""The long-running roles and their child processes."""
