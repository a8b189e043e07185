"""Tables, transactions, queues, migrations and the audit chain."""
