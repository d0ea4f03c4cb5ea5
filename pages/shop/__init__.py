"""The pages of a shop's forecast and mailing, and the shop's controls on other pages."""
