"""Images and masks in files."""
