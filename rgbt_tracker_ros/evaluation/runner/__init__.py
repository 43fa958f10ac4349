"""Running trackers over recordings, and keeping what they gave."""
