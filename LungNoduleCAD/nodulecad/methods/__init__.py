"""The published methods, on one data path, one training loop and one scorer. See docs/methods.md."""
