"""The little that several folders need."""
