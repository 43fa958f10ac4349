"""Many targets: matching them to detections, and keeping their identities."""
