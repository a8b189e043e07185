"""signoff.toml as typed, closed models."""
