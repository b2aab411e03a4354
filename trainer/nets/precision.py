"""Where a network runs, and in which precision."""

import os

import torch


def best_device() -> torch.device:
    """Return a GPU if there is one, and else the CPU. Under torchrun, each process of a machine takes its own GPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def fast_type(device: torch.device) -> torch.dtype:
    """Return the fastest type to train in.

    It is bfloat16 only where the hardware has it: emulated, that is far slower than FP32.
    """
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    dtype = fast_type(device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
