"""The tracking network, which scores and boxes each place in a crop of either camera."""
