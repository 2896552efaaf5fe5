"""Where did the tab's memory go, and what would give it back?"""
