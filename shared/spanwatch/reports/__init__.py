"""Reports as single HTML files that open without a network. `page` is the shell they share."""
