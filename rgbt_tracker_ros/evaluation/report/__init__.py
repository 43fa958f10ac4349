"""Results as tables, JSON and a web page."""
