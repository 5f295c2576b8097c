"""The subcommands of `vwjson`. Each module defines `main(argv)`, which returns the exit status."""
