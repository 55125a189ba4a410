"""The defenses and monitors that know this site."""
