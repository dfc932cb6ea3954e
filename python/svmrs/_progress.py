"""The progress bar of a fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

OnProgress = Callable[[int, int, float, float, int], None]


@contextmanager
def progress_bar(
    title: str, *, show: bool, has_vectors: bool = True
) -> Iterator[OnProgress | None]:
    """A callback for the core that draws a bar, in a terminal or a notebook."""
    if not show:
        yield None
        return
    from tqdm.auto import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    # Without smoothing, the time left follows from the whole time so far.
    with tqdm(desc=title, total=1.0, bar_format=layout, smoothing=0) as bar:

        def draw(solved: int, problems: int, gap: float, fraction: float, vectors: int) -> None:
            if not problems:
                return
            # The estimate falls as well as rises; the bar shows the furthest that it has come.
            bar.n = max(bar.n, min(1.0, (solved + fraction) / problems))
            count = f"problem {min(solved + 1, problems)}/{problems}, " if problems > 1 else ""
            state = f"KKT gap {gap:.1e}, {vectors} support vectors"
            state = state if has_vectors else f"duality gap {gap:.1e}"
            bar.set_postfix_str(count + (state if gap or vectors else "finding a start"))

        yield draw
