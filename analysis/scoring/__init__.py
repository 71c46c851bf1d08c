"""From replies and votes to scores."""
