"""Child processes, in which all native code runs."""
