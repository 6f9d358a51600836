"""The page, in its two forms: served live by `gateway web`, and written as one file by `gateway report`."""
