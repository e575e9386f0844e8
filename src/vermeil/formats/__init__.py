"""The reader and writer of each file format. `registry` lists them, and `vermeil.io` calls them."""
