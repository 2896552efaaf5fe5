"""What is the verdict? From samples to evidence, assessments and a result."""
