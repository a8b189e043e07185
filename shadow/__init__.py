"""Rollout modes and their measures, as pure functions."""
