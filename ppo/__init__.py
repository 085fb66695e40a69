"""Proximal policy optimisation. Only `update` needs TensorFlow."""
