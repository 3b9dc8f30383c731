"""History in, next designs out."""
