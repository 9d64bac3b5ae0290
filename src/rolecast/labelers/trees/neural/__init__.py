"""The neural tree labeler (`labeler="shared"`): one model for all frames, in NumPy and Numba."""
