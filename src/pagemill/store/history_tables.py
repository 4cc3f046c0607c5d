"""What is left of old device events."""

import sqlalchemy as sa

from pagemill.store.columns import Message
from pagemill.store.tables import counter, metadata

device_event_totals = sa.Table(
    "device_event_totals",
    metadata,
    sa.Column("device_id", Message, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    counter("events"),
)
