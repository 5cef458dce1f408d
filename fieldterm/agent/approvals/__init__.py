"""What an approval is decided from: patterns of calls, critical commands and saved answers."""
