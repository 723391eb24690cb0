"""Problems with their checks; benchmarks and their records; sweeps over many GPUs."""
