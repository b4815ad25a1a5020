"""PyTorch's hints to cuDNN. They may be set and read, and Rushlight chooses its kernels without them."""

benchmark = False
deterministic = False
