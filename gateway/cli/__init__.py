"""The signoff command and the wiring of its processes."""
