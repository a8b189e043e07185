"""Reads signoff.toml, and checks that its tables fit together."""
