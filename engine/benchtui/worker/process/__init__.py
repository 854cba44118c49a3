"""A worker's life, from its template to its last order."""
