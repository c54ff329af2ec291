"""Monte Carlo scenarios, and the studies that run on them."""
