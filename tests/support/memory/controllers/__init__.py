"""Each controller makes one pass over the store. The cluster repeats the passes until nothing changes."""
