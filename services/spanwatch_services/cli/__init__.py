"""The command line: a module a command. Each imports what is slow only when it runs."""
