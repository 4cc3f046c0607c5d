"""Refitting the recogniser's head to a collection, with the rest of the network frozen."""
