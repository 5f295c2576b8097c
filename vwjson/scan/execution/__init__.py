"""The parts of the executor. None of them imports a format or a filter."""
