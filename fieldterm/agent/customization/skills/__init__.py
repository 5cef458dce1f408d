"""Skills: instructions in Markdown files, which the person or the model invokes by name."""
