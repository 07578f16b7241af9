"""Tools for development. Run them from the top of the checkout."""
