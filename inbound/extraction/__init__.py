"""Has a language model fill in an action's fields from a mail, and holds its answer to a closed schema."""
