"""The testbenches of the whole GPU, which ``make sim`` runs. Start with ``test_gemm.py``."""
