"""The compiled kernels. All other metadata is in setup.cfg."""

import sys

from setuptools import Extension, setup

# What lets float loops vectorise. -ffast-math would also call a vector library that not every system has.
vector_maths = ["-fassociative-math", "-freciprocal-math", "-ffinite-math-only"]
vector_maths += ["-fno-math-errno", "-fno-signed-zeros", "-fno-trapping-math"]
kernels = Extension(
    "edge.native._kernels",
    ["edge/native/module.c", "edge/native/shrink.c", "edge/native/filters.c", "edge/enhance/two_step/fast.c"],
    depends=["edge/native/kernels.h", "edge/enhance/two_step/equations.h"],
    include_dirs=["edge"],
    extra_compile_args=["/std:c11", "/fp:fast"] if sys.platform == "win32" else ["-O3", "-fno-wrapv", *vector_maths],
    optional=True,  # with no compiler, crabmap is only slower
)
setup(ext_modules=[kernels])
