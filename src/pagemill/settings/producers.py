"""Settings of the HTTP API, the Redis intake and webhooks."""

from pydantic import BaseModel, SecretStr


class ProducerSettings(BaseModel):
    api_key: SecretStr | None = None
