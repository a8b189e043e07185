"""Passkeys: their enrolment, and the challenges that they answer."""
