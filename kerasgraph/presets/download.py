"""Fetching files from the Hugging Face hub."""

from pathlib import Path


def download(address: str, patterns: list[str]) -> Path:
    """Fetch the matching files of `hf://owner/repository[@revision]` into the hub's cache."""
    import huggingface_hub

    repository, _, revision = address.removeprefix("hf://").partition("@")
    try:
        folder = huggingface_hub.snapshot_download(
            repository, revision=revision or None, allow_patterns=patterns
        )
    except Exception as error:  # the client raises the errors of its HTTP library too
        raise OSError(
            f"Could not download {address}: check the name and the network, or pass a folder "
            f"that holds its files. ({type(error).__name__}: {str(error).partition(chr(10))[0]})"
        ) from error
    return Path(folder)
