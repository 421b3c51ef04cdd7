"""The files of STL-10 and SST-2, as arrays and lists."""

from pathlib import Path
import tarfile
from typing import IO
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.tasks.download import fetch

_STL10 = (
    "https://ai.stanford.edu/~acoates/stl10/stl10_binary.tar.gz",
    "stl10/stl10_binary.tar.gz",
    "f31fd99273a1acb8609c8db427cebb1de3f71de77758cdc0e22956e1289b9866",
)
_SST2 = (
    "https://dl.fbaipublicfiles.com/glue/data/SST-2.zip",
    "sst2/SST-2.zip",
    "d67e16fb55739c1b32cdce9877596db1c127dc322d93c082281f64057c16deaa",
)


class Images(NamedTuple):
    pixels: NDArray[np.uint8]  # by image, row, column and channel
    labels: NDArray[np.int64]


class Phrase(NamedTuple):
    text: str
    label: int


def read_stl10(split: str, data_dir: Path | None) -> Images:
    """From `stl10/<split>.tar.gz`, with a folder of images a class, or else the makers' file."""
    if data_dir and (path := data_dir / "stl10" / f"{split}.tar.gz").is_file():
        with tarfile.open(path) as archive:
            images = {
                m.name: np.array(Image.open(_open(archive, m))) for m in archive if m.isfile()
            }
        names = sorted(images)
        _, labels = np.unique([Path(name).parent.name for name in names], return_inverse=True)
        return Images(np.stack([images[name] for name in names]), labels)
    with tarfile.open(fetch(*_STL10, data_dir)) as archive:
        x, y = (
            np.frombuffer(_open(archive, f"stl10_binary/{split}_{part}.bin").read(), np.uint8)
            for part in "Xy"
        )
    return Images(x.reshape(-1, 3, 96, 96).transpose(0, 3, 2, 1), y.astype(np.int64) - 1)


def read_sst2(split: str, data_dir: Path | None) -> list[Phrase]:
    """From `sst2/<split>.tsv`, or else GLUE's archive."""
    if data_dir and (path := data_dir / "sst2" / f"{split}.tsv").is_file():
        content = path.read_bytes()
    else:
        with ZipFile(fetch(*_SST2, data_dir)) as archive:
            content = archive.read(f"SST-2/{split}.tsv")
    rows = (line.split("\t") for line in content.decode().splitlines()[1:])
    return [Phrase(text.strip(), int(label)) for text, label in rows]


def _open(archive: tarfile.TarFile, member: tarfile.TarInfo | str) -> IO[bytes]:
    if (file := archive.extractfile(member)) is None:
        raise ValueError(f"{member} is not a file.")
    return file
