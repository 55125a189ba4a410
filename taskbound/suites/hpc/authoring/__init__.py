"""New wordings of the planted texts: written by a model, checked, searched, and measured afresh."""
