"""Where approved actions run."""
