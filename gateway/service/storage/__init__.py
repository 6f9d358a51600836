"""From the pipeline to the window and the disk."""
