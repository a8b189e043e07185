"""Stand-ins for the world around a gateway, for the demo and the drill. The server imports none of them."""
