"""Files that come with a message. Pictures are sent, and texts are read on demand."""
