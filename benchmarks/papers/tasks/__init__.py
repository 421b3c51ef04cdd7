"""One file a task. Each has `load(size, data_dir)`, which returns its `Experiment`."""
