"""`signoff demo`."""
