"""Assets without a query: listing them, counting their values, and handing out their rows and files."""
