"""Finds the entailment model's files, and downloads them once the user has agreed."""

from pathlib import Path

from fieldterm.chatlog.search.model_files import is_hub_name
from fieldterm.errors import FieldtermError, describe
from fieldterm.settings import Settings

CONFIG = "config.json"
TOKENIZER = "tokenizer.json"
WEIGHTS = "model.safetensors"
_FILES = (CONFIG, TOKENIZER, WEIGHTS)


def find_model(name: str) -> Path | None:
    """Return the model's folder, which may be in Hugging Face's cache. None means download it."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if missing := _missing_files(folder):
            raise FieldtermError(f"{folder} is not an entailment model: it has no {missing[0]}.")
        return folder
    if not is_hub_name(name):
        raise FieldtermError(
            f"The setting claims_model, '{name}', is neither a folder nor a name like owner/model."
        )
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(name, WEIGHTS)
    if isinstance(cached, str) and not _missing_files(Path(cached).parent):
        return Path(cached).parent
    return None


def download_model(name: str) -> Path:
    """Download a model from Hugging Face, and return its folder. The caller has asked the user."""
    from huggingface_hub import hf_hub_download

    try:
        paths = [hf_hub_download(name, file) for file in _FILES]
    except Exception as error:  # The client's errors have no common base.
        reason = " ".join(describe(error).split())[:300]
        raise FieldtermError(
            f"Cannot download {name} ({reason}). The setting claims_model can name a folder."
        ) from None
    return Path(paths[-1]).parent


def describe_model(name: str) -> str:
    """Return the name, with the size of the download if we know it."""
    return f"{name} (330 MB)" if name == Settings().claims_model else name


def _missing_files(folder: Path) -> list[str]:
    return [file for file in _FILES if not (folder / file).is_file()]
