"""What a participant's browser talks to: entry, steps, answers and pictures."""
