"""Take a model, its inputs, its labels and its split from the user's own script, which runs in a child process."""
