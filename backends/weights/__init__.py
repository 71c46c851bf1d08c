"""Finding, checking and downloading the weights of open models."""
