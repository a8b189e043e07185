"""A received mail's way to an answer."""
