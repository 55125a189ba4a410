"""What the apps are made of: requests, responses, tokens, links and proofs."""
