"""Messages that an agent has scheduled for later, and the timer that sends them."""
