"""From streams to packed tensors, and their augmentation."""
