"""Turn other trainers' files into bundles."""
