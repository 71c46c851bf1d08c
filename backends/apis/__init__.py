"""Models behind an HTTP API: clients, limits, retries and each provider's dialect."""
