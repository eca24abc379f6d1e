"""The convex step: maximise <W, Y> over partitions, and compute an upper bound on the optimum."""
