"""HTTP and MCP, for agents."""
