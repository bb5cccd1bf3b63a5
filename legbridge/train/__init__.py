"""Train policies and estimators."""
