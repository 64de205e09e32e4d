from bridge.views.figures.curves import add_ranges  # noqa: F401
