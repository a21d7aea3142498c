"""Keeps what is slow to make, under a key of everything that went into it."""

import ast
import fcntl
import hashlib
import importlib
import importlib.metadata
import multiprocessing
import os
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from cases import Model, Unfit

CONVERSIONS = Path(__file__).with_name("conversions")


def fingerprint(ingredient: object) -> str:
    """Files and folders count by their content, and Python files without their comments and layout."""
    if isinstance(ingredient, Model):
        return fingerprint(ingredient.path) + repr((ingredient.signature, ingredient.inputs, ingredient.outputs))
    if not isinstance(ingredient, Path):
        return repr(ingredient)
    if ingredient.is_dir():
        return "".join(path.name + fingerprint(path) for path in sorted(ingredient.iterdir()))
    if ingredient.suffix == ".py":
        return ast.dump(ast.parse(ingredient.read_text()))
    return hashlib.sha256(ingredient.read_bytes()).hexdigest()


def convert_here(conversion: str, folder: Path, arguments: tuple[object, ...]) -> str | None:
    """Returns the converter's complaint, since not every exception survives the way to another process."""
    with (folder / "log.txt").open("w") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    module = importlib.import_module(f"conversions.{conversion}")
    try:
        module.convert(*arguments, folder)
    except Exception as error:
        return str(error).strip() or repr(error)
    return None


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.converter: ProcessPoolExecutor | None = None

    def get(self, name: str, ingredients: Iterable[object], make: Callable[[Path], object]) -> Path:
        """The folder that `make` filled, now or earlier. A refusal is kept too."""
        key = hashlib.sha256("\0".join(map(fingerprint, ingredients)).encode()).hexdigest()[:16]
        folder = self.folder / f"{name}-{key}"
        verdict = folder / "verdict.txt"
        self.folder.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Several runs may share a cache.
            if not verdict.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                try:
                    make(folder)
                    verdict.touch()
                except Unfit as reason:
                    verdict.write_text(str(reason))
        if verdict.read_text():
            raise Unfit(verdict.read_text())
        return folder

    def convert(self, conversion: str, packages: list[str], *arguments: object) -> Path:
        """Calls `convert(*arguments, folder)` of a module in conversions/, which depends on `packages`."""

        def make(folder: Path) -> None:
            # Converters may abort, so they run in another process. It is kept because TensorFlow is slow to import.
            self.converter = self.converter or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            try:
                complaint = self.converter.submit(convert_here, conversion, folder, arguments).result()
            except BrokenProcessPool:
                self.converter, complaint = None, "the converter crashed"
            if complaint:
                raise Unfit(f"cannot convert: {complaint}")

        versions = [importlib.metadata.version(package) for package in packages]
        return self.get(conversion, [CONVERSIONS / f"{conversion}.py", *versions, *arguments], make)
