"""From a request to pages on the queue."""
