"""The pages of a shop's forecast and mailing."""
