"""What differs between two trials, or along a row of versions?"""
