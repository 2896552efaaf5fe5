"""Whichever browser opens an address: Safari, or a phone's."""
