"""The running service: its loops, its health and what it offers to the web layer."""
