"""`lanewise mcp`: the judge and the ledger as tools for any coding agent."""
