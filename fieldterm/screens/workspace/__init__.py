"""The workspace, which shows a document's boxes with their code and output."""
