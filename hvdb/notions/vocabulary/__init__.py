"""The words that hvdb knows without being given prompts: aspects, and kinds of things."""
