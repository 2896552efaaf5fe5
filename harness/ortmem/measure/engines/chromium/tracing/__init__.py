"""Finds out, through the inspector, where things are made and what holds them."""
