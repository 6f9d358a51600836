"""One reader for each file format. A reader only decodes: it finds names, times and values."""
