"""Requests to Replies: the API clients and the inference engines."""
