"""The kinds of target. Each is one object, so other code asks it and never compares its name."""
