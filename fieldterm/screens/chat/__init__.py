"""The actions on a chat that the archive, the reader and the lens viewer share."""
