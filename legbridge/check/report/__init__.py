"""A check's result as one HTML file that needs no network."""
