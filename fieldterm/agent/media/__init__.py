"""Pictures, speech, music and video, each made by its own model through litellm."""
