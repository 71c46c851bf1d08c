"""Models, their providers, and the roster that names them."""
