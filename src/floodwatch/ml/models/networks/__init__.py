"""Neural networks on PyTorch: plain modules, and one trainer for all of them."""
