"""One module per topic. Each has `run(bench)`, which yields a `Figure` for every comparison that it makes."""
