"""Real networks on the graph: BERT for sentence embeddings, and GPT-2 and Llama for text."""

from warploom.graph.models.bert import Embedder
from warploom.graph.models.generation import Generator

__all__ = ["Embedder", "Generator"]
