"""Screening, decoding and cleaning."""
