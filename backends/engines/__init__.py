"""Open models that run here, on vLLM or transformers."""
