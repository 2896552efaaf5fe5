"""Does it grow? Classifies series of samples."""
