"""What users can find out about their own installation: `bench`, `qualify` and `sbom`."""
