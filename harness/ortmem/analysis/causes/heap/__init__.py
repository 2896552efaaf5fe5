"""What two heap snapshots of one realm say: which objects were added, where they were made, and what holds them."""
