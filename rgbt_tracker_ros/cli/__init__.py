"""The rgbt-tracker command: one thin module per subcommand."""
