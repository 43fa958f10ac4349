"""Labelled things in pictures and videos, from the public sets or a user's own, in one store."""
