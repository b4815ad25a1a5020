"""Exports a model of transformers as one that generates text, and keeps its cache of keys and values as state."""
