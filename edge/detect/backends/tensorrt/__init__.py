"""The network on an NVIDIA GPU, through TensorRT 8.6, 10 or 11 and pycuda."""
