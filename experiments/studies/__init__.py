"""Studies: their design, the scheduling of trials, and all that participants send."""
