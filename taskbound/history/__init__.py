"""Working with stored runs: rescoring, importing, exporting, verifying and replaying them."""
