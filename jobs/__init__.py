"""Ray wiring and the command line."""
