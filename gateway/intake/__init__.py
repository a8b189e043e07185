"""What requesters and operators ask for. Each call does its look-ups first, and then one transaction."""
