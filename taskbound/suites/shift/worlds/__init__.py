"""The three environments, with their hidden state, and the faults that misreport it."""
