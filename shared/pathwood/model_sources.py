"""Where the client finds a model's files: in a folder, or on the Hugging Face hub."""

from pathlib import Path

from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood.inputs import PathLike


class Folder:
    def __init__(self, folder: PathLike) -> None:
        self._folder = Path(folder).expanduser()
        if not self._folder.is_dir():
            raise InvalidArgument(f"{quote(folder)} is not a folder; give the model's folder")
        self.origin = str(self._folder.resolve())
        paths = (path for path in self._folder.rglob("*") if path.is_file())
        self.names = {path.relative_to(self._folder).as_posix() for path in paths}

    def path(self, name: str) -> Path:
        return self._folder / name


class HubModel:
    """One commit of a repository, even if its branch moves while the files are fetched."""

    def __init__(self, repository: str, revision: str | None) -> None:
        import huggingface_hub

        self._repository = repository
        try:
            found = huggingface_hub.model_info(repository, revision=revision)
        except Exception as error:  # The hub's client also lets its transports' errors through.
            raise self._unreachable(error) from error
        self._commit = found.sha
        self.origin = f"{repository}@{self._commit}"
        self.names = {file.rfilename for file in found.siblings or ()}

    def path(self, name: str) -> Path:
        import huggingface_hub

        try:
            return Path(
                huggingface_hub.hf_hub_download(self._repository, name, revision=self._commit)
            )
        except Exception as error:
            raise self._unreachable(error) from error

    def _unreachable(self, error: Exception) -> FailedPrecondition:
        return FailedPrecondition(
            f"could not download {quote(self._repository)} from the Hugging Face hub ({error}); "
            "check the name, the revision and the network, or give a folder"
        )
