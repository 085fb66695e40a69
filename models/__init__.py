"""Actors, critics, the controller around them, and their export."""
