"""Counts what happens to requests and what people thought of them, and demotes an action that they found wrong."""
