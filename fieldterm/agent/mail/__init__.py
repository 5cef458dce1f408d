"""Mail between agents, and the queue by which anything but typed text enters a chat."""
