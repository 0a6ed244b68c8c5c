"""The types that the other packages share, and the parsing of files into them."""
