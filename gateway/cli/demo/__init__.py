"""The real server with stand-ins for DNS, mail servers and a phone around it."""
