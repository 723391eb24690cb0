"""The CUDA runtime API, served to host code that runs in a child process."""
