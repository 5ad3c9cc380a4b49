"""The functions of the CUDA runtime and driver that a program may call. Importing this package declares them."""

from gpudesc.run.cuda.api import device, errors, kernels, memory, streams, tensor_maps

__all__ = ["device", "errors", "kernels", "memory", "streams", "tensor_maps"]
