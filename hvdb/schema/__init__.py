"""What hvdb stores: typed, versioned and with no behaviour."""
