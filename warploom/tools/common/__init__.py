"""What several tools build on: the log of the host, the trace stream, the lines of a source."""
