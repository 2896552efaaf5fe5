"""How many steps does a trial take, and which of them are sampled?"""
