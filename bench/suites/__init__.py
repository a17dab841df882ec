"""One program for each measurement."""
