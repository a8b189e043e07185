"""Receipts and checkpoints: proof that can be checked away from the database."""
