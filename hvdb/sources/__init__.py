"""Where files come from: listing them, without opening any."""
