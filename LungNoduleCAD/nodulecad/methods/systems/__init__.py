"""A file for each paper. Every class here that has a `name` is in the catalogue."""
