"""Apply a layout to a table of cells. Nothing here guesses which column is what."""
