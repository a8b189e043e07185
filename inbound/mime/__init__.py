"""Screens a raw mail, and decodes its header and body into text."""
