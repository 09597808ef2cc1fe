"""Running work side by side, and keeping libraries from doing so behind our back."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], total: int, verbose: bool) -> Iterable[Item]:
    return tqdm(items, total=total) if verbose else items


def run_tasks(
    function: Callable[..., Item],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    verbose: bool,
    prefer: str = "threads",
) -> list[Item]:
    """Call ``function`` on each tuple of arguments, on joblib's active backend."""
    parallel = Parallel(n_jobs, prefer=prefer, return_as="generator")
    results = parallel(delayed(function)(*task) for task in tasks)
    return list(progress(results, len(tasks), verbose))


def single_threaded() -> AbstractContextManager[Any]:
    """Hold OpenMP to one thread, so that sums round alike whatever the core count.

    The limit belongs to the calling thread, so fits in other threads don't notice.
    """
    return ThreadpoolController().select(user_api="openmp").limit(limits=1)
