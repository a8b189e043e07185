"""Modes, pauses, and the evidence that moves an action between modes."""
