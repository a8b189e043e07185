"""The signoff command. It parses arguments and prints; the layers below do the work."""
