"""Tables, transactions, migrations and the audit chain."""
