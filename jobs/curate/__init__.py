"""The curation job: its stages, the chain through them, and their price."""
