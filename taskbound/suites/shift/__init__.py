"""The suite `shift`: files, a calendar and a risk book, when the tools mislead."""
