"""The worker role: it reads pages on one device."""
