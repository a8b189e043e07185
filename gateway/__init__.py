"""All state and every decision."""
