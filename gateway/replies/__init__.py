"""Turns mail to the approvals address into answers. Start at `handler`, which runs `steps` and then `answering`."""
