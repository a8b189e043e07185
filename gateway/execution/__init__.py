"""The outboxes: claim, hand over, settle."""
