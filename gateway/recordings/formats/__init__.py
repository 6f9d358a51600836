"""The readers of file formats. A reader only decodes: it finds names, times and values."""
