"""brat standoff collections."""
