"""Statistical models that see arrays only."""
