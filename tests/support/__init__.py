"""The test rig. It shares no code with the collection, so that a fault there cannot hide itself."""
