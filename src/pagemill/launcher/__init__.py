"""Start roles on this machine and keep them running, for `run`, `watch` and `up`."""
