"""What a message function does to each edge's rows, whichever library holds them.

Nothing here imports PyTorch. `arrays` records a function of NumPy's arrays, and the package `_lazy`
one of tensors.
"""
