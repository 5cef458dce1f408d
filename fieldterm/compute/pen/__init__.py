"""The learned pen: an LSTM that continues a drawing, after Graves (2013)."""
