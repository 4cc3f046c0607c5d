"""The message broker: Celery's app and queues, the embedded broker, and the Redis streams."""
