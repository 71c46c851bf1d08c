"""One module a command. Each imports its job only when it runs, so that --help stays quick."""
