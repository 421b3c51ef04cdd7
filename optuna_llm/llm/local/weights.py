"""From a model's name to a GGUF file on this machine."""

from functools import partial
from pathlib import Path
import re
import shutil
import sys

from tqdm.auto import tqdm

from optuna_llm.errors import ModelSetupError
from optuna_llm.llm.local.cache import cache_folder

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?P<file>(/\w[\w.+-]*)+\.gguf)?")
_NAME_FORMS = (
    "Name a GGUF file on this machine, as in 'local:~/models/model.gguf', or on the Hugging Face "
    "Hub, as in 'local:owner/repo/file.gguf'."
)


class Weights:
    """A user's GGUF file, or a hub model that is brought into the cache when first needed."""

    def __init__(self, name: str) -> None:
        self._name = name
        own = Path(name).expanduser()
        on_hub = _HUB_NAME.fullmatch(name)
        if own.is_file():
            self.path = own.resolve()
        elif on_hub and on_hub["file"]:
            self.path = cache_folder() / "models" / name
        elif on_hub and own.suffix != ".gguf":
            self.path = cache_folder() / "models" / f"{name}-Q8_0.gguf"
        else:
            raise ModelSetupError(f"There is no model file at {str(own)!r}. {_NAME_FORMS}")

    def fetch(self) -> Path:
        if not self.path.exists():
            try:
                self._fetch_once()
            except ModelSetupError:
                raise
            except Exception as error:  # The hub client's faults have no common base.
                raise ModelSetupError(
                    f"Could not fetch {self._name!r} into {self.path.parent}. The first run needs "
                    "the right name, the network, and room in that folder (OPTUNA_LLM_CACHE moves "
                    f"it). {_NAME_FORMS} The cause was {type(error).__name__}: {error}"
                ) from error
        return self.path

    def _fetch_once(self) -> None:
        from filelock import FileLock

        # The file gets its name only when whole. What a killed run left here, the next clears.
        scratch = Path(f"{self.path}.partial")
        with FileLock(f"{self.path}.lock"):
            if not self.path.exists():
                try:
                    self._prepare(scratch).replace(self.path)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)

    def _prepare(self, scratch: Path) -> Path:
        from huggingface_hub import get_hf_file_metadata
        from huggingface_hub import hf_hub_download
        from huggingface_hub import hf_hub_url

        from optuna_llm.llm.local.convert import convert
        from optuna_llm.llm.local.convert import is_convertible

        owner, name, *within = self._name.split("/", 2)
        repo, file = f"{owner}/{name}", within[0] if within else "model.safetensors"
        # Asked first: with no network this fails at once, where a download keeps retrying.
        gigabytes = (get_hf_file_metadata(hf_hub_url(repo, file)).size or 0) / 1e9
        notice = f"Downloading {self._name} ({gigabytes:.1f} GB, this once) to {self.path}"
        tqdm.write(notice, file=sys.stderr)  # above the study's progress bar, if there is one
        download = partial(hf_hub_download, repo, local_dir=scratch)
        if file.endswith(".gguf"):
            return Path(download(file))

        for description in ("config.json", "tokenizer.json", "tokenizer_config.json"):
            download(description)
        if not is_convertible(scratch):
            raise ModelSetupError(
                f"Only SmolLM2 checkpoints can be converted, and {self._name!r} is not one. "
                + _NAME_FORMS
            )
        download(file)
        convert(scratch, scratch / "model.gguf")
        return scratch / "model.gguf"
