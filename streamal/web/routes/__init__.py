"""The routes. Each function `…_routes(service)` gives one group of them."""
