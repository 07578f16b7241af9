"""How good the model is: live on audit items, and in simulation."""
