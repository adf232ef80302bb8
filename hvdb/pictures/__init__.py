"""Pictures of results, as Pillow images."""
