"""Read and write files of a model's outputs."""
