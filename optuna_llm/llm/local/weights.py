"""From a model's name to a GGUF file on this machine."""

from functools import cache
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
# The commits that were tested, so that a change on the hub cannot change anyone's studies.
_REVISIONS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
}


class Weights:
    """A user's GGUF file, or a hub model that is brought into the cache when first needed."""

    def __init__(self, name: str) -> None:
        self._name = name
        own = Path(name).expanduser()
        on_hub = _HUB_NAME.fullmatch(name)
        if own.is_file():
            self._file = own.resolve()
        elif on_hub and on_hub["file"]:
            self._file = Path(name)
        elif on_hub and own.suffix != ".gguf":
            self._file = Path(f"{name}-Q8_0.gguf")
        else:
            raise ModelSetupError(f"There is no model file at {str(own)!r}. {_NAME_FORMS}")

    @property
    def path(self) -> Path:
        """Looked up each time, since a worker may have another cache than the study's author."""
        return cache_folder().absolute() / "models" / self._file  # A user's own file is absolute.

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
        from optuna_llm.llm.local.convert import convert
        from optuna_llm.llm.local.convert import is_convertible

        owner, name, *within = self._name.split("/", 2)
        checkpoint = cache(lambda file: self._download(f"{owner}/{name}", file, scratch))
        scratch.mkdir(exist_ok=True)
        target = scratch / "whole"
        if within:
            source = checkpoint(within[0])
            return source if source.is_relative_to(scratch) else shutil.copyfile(source, target)
        if not is_convertible(checkpoint):
            raise ModelSetupError(
                f"Only SmolLM2 checkpoints can be converted, and {self._name!r} is not one. "
                + _NAME_FORMS
            )
        convert(checkpoint, target)
        return target

    def _download(self, repo: str, file: str, folder: Path) -> Path:
        """The file in the hub client's own cache if it is there, which needs no network."""
        import huggingface_hub as hub

        revision = _REVISIONS.get(repo)
        cached = hub.try_to_load_from_cache(repo, file, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        # Asked first: with no network this fails at once, where a download keeps retrying.
        size = hub.get_hf_file_metadata(hub.hf_hub_url(repo, file, revision=revision)).size or 0
        if not file.endswith(".json"):
            notice = f"Downloading {self._name} ({size / 1e9:.1f} GB, this once) to {self.path}"
            tqdm.write(notice, file=sys.stderr)  # above the study's progress bar, if there is one
        return Path(hub.hf_hub_download(repo, file, revision=revision, local_dir=folder))
