"""General numerical tools, each written once."""
