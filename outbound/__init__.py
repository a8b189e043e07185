"""All that leaves. No database."""
