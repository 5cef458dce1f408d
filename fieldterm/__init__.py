"""fieldterm: past and live AI chats in the terminal."""

import os

__version__ = "0.2.0"

# Libraries read these when imported, so they are set before anything can import one.
OFFLINE_VARIABLES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # Else it loads any .env file that it finds.
}
os.environ.update(OFFLINE_VARIABLES)
