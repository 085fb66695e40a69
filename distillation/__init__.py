"""Distilling a teacher into a student (DAgger). Only `update` needs TensorFlow."""
