"""Whose fault is a leak, and where is it made?"""
