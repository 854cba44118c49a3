"""Results as Rich renders them."""
