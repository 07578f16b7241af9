"""The routes. Each module's `router(service)` gives one group of them."""
