"""What an operator does to an installation: init, doctor, backups, recovery and the server's secret."""
