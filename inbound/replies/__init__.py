"""Works out what kind of mail came, what its writer wrote, and what that answers. Start at reading.py."""
