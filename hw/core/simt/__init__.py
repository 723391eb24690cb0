"""What makes 32 threads one warp: warp slots, divergence, barriers and shuffles."""
