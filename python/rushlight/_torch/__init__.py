"""Tracing live PyTorch code. Only this package imports torch."""
