"""The service: the loop from camera to store, and the threads around it."""
