"""Stand-ins for the Python interfaces of the tools that Ingot replaces."""
