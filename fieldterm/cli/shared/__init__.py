"""What commands share. Each module beside this folder is a command."""
