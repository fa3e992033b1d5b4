"""A chat model's Hugging Face folder. Its weights are hashed here, and never loaded."""

import hashlib
from pathlib import Path

from dawn import limits
from dawn.errors import InvalidInput
from dawn.inference.chat_model import ChatFile
from dawn.service import files
from victim_api.intake import sentence_folder

_COMMITTED = (".json", ".safetensors", ".txt", ".model", ".jinja")
_CAUSAL = ("ForCausalLM", "LMHeadModel")


def is_chat(path: Path) -> bool:
    """Whether it holds a causal language model. sentence-transformers embeds with some of those."""
    if not path.is_dir() or (path / "modules.json").exists():
        return False
    architectures = sentence_folder.settings(path / "config.json").get("architectures") or ()
    return any(str(name).endswith(_CAUSAL) for name in architectures)


def described(folder: Path) -> ChatFile:
    if not (tokenizer := folder / "tokenizer.json").is_file():
        raise InvalidInput(f"{folder} has no tokenizer.json: save the model's tokenizer with save_pretrained")
    digests = {}
    for path in sorted(path for path in folder.iterdir() if path.suffix in _COMMITTED and path.is_file()):
        with path.open("rb") as file:
            digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return ChatFile(files=digests, tokenizer=files.read_text(tokenizer, limits.TOKENIZER_BYTES))
