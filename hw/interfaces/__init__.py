"""What the blocks hand to each other: layouts and signatures, with no logic."""
