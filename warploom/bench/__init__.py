"""``warploom bench``: what the GPU and its simulator achieve, with every answer checked."""
