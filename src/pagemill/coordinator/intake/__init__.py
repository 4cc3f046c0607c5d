"""Job requests that producers leave in Redis, and the events that answer them."""
