"""What `make lab` does with a folder of ``labs/``."""
