"""From recordings and simulations: what happened, and whether a policy is fit."""
