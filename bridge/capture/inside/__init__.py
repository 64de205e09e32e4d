"""What runs in the script's own process. It patches torch and os, so no other process may start any of it."""
