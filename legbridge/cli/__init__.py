"""The ``legbridge`` command: one module per subcommand, imported on demand."""
