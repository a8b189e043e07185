"""A model's reading of a mail, held to a closed schema."""
