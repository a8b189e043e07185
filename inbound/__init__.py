"""The untrusted zone: bytes in, checked facts out. No database, no send credentials."""
