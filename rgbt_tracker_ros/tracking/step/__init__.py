"""Pure tensor functions over [targets, cameras, ...]. Nothing here holds a target or branches on a value."""
