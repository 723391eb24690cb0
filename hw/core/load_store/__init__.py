"""From the lanes' addresses to requests for lines and banks, and back."""
