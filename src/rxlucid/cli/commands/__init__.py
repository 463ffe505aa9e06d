"""One module a command. Each imports what it runs inside the command, so start-up stays quick."""
