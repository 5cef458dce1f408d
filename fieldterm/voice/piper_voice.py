"""Finding and downloading a Piper voice. Nothing here imports Piper itself."""

import importlib.util
import re
from pathlib import Path

from fieldterm.errors import FieldtermError, describe
from fieldterm.extras import install_command

_REPOSITORY = "rhasspy/piper-voices"
_NAME = re.compile(r"(?P<locale>(?P<language>[a-z]{2,3})_[A-Z]{2})-(?P<name>\w+)-(?P<quality>\w+)")
_SIZES = {"x_low": 30, "low": 65, "medium": 65, "high": 120}
PIPER_MISSING = (
    "Speech needs Piper, which is installed separately."
    " Set speech_command to a program that speaks, such as say,"
    f" or run: {install_command('speech')}"
)


class MissingVoiceError(FieldtermError):
    """The voice has to be downloaded first."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"The voice {name} is not here. `fieldterm speak --download` fetches it, on the machine"
            " with the speaker, or FIELDTERM_SPEECH_VOICE can name an .onnx file."
        )
        self.name = name


def has_piper() -> bool:
    return importlib.util.find_spec("piper") is not None


def find_voice(name: str) -> Path:
    """Return the model file of a voice, given its name, its path or its folder."""
    path = Path(name).expanduser()
    if path.is_dir():
        models = list(path.rglob("*.onnx"))
        if len(models) != 1:
            raise FieldtermError(f"{path} must hold one Piper voice, but has {len(models)}.")
        path = models[0]
    if path.is_file():
        if not Path(f"{path}.json").is_file():
            raise FieldtermError(f"{path} is not a Piper voice: {path.name}.json is not beside it.")
        return path
    try:
        return _fetch(name, local_files_only=True)
    except OSError:
        raise MissingVoiceError(name) from None


def download_question(name: str) -> str:
    megabytes = _SIZES.get(name.rpartition("-")[2])
    size = f" (about {megabytes} MB)" if megabytes else ""
    return f"Download the voice {name}{size} from Hugging Face?"


def download_voice(name: str) -> Path:
    try:
        return _fetch(name, local_files_only=False)
    except FieldtermError:
        raise
    except Exception as error:  # The client's errors have no common base.
        raise FieldtermError(
            f"Cannot download {name} ({' '.join(describe(error).split())[:200]})."
            " The setting speech_voice can name an .onnx file instead."
        ) from None


def _fetch(name: str, local_files_only: bool) -> Path:
    from huggingface_hub import hf_hub_download

    parts = _NAME.fullmatch(name)
    if parts is None:
        raise FieldtermError(
            f"The voice '{name}' is neither a file nor a name such as en_US-ljspeech-medium."
            " Correct speech_voice in the settings, or FIELDTERM_SPEECH_VOICE."
        )
    model = "/".join([*parts.group("language", "locale", "name", "quality"), f"{name}.onnx"])
    hf_hub_download(_REPOSITORY, f"{model}.json", local_files_only=local_files_only)
    return Path(hf_hub_download(_REPOSITORY, model, local_files_only=local_files_only))
