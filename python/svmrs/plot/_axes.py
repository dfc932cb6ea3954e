"""What the pictures share."""

from matplotlib.axes import Axes


def axes_or_new(ax: Axes | None) -> Axes:
    """Pyplot, which picks a backend, loads only if a figure is needed."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def label_axes(ax: Axes, x: object, y: object) -> None:
    """A dollar sign in a name stays a dollar sign."""
    ax.set_xlabel(str(x), parse_math=False)
    ax.set_ylabel(str(y), parse_math=False)


def add_legend(ax: Axes) -> None:
    for text in ax.legend(fontsize="small", framealpha=0.9).get_texts():
        text.set_parse_math(False)
