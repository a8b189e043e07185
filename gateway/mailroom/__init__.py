"""What agents and workflows may see of the mailboxes."""
