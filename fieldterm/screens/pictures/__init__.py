"""Pictures in the app: kitty graphics and Sixel, the viewer, and opening a picture's file."""
