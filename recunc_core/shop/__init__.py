"""A shop's orders, forecast and mailing. The rest of recunc works without them."""
