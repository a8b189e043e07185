"""Builds resolvers, targets and readers from the config."""
