"""QEMU guests on Debian's stock kernels, driven from the host."""
