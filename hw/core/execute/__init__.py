"""Reading registers, computing on the lanes, and writing the results back."""
