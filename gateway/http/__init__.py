"""All that is served over HTTP: the API, MCP, the approvers' pages and the console."""
