"""Put lines in reading order, and group them in regions."""
