"""Decides who is told what, and gathers what each notice shows."""
