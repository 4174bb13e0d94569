"""The web pages, and the API that does all that they do."""
