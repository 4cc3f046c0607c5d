"""Measurements that users take of their own machines: `bench` and `qualify`."""
