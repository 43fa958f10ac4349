"""Recordings as they are stored: bags, folders of frames, videos and benchmarks."""
