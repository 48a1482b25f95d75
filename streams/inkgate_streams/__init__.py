"""The gate as a stream processor: stages, runners, clients and the command line."""
