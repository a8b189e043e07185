"""Works out who sent a mail, from its DKIM signatures and the reports of a trusted server."""
