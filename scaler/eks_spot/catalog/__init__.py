"""Instance types, and the shapes that they form."""
