"""What a trial is made from: builds, models, scenarios and applications."""
