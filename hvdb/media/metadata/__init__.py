"""What a file says about itself. Damaged metadata never costs the picture."""
