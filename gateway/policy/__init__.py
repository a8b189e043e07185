"""What may be proposed, and what may run unasked. No I/O."""
