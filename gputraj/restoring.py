"""Opening what `save` wrote."""

from typing import Any

from gputraj.alignment.templates import Registration
from gputraj.alignment.warping import Warping
from gputraj.averaging.mean import Mean
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.scatter import Scatter
from gputraj.data.mixing import Mix
from gputraj.io.saved import Makers, read_record
from gputraj.support.options import FilePath


def _norm(**fields: Any) -> Any:
    from gputraj.statistics.norms import Norm
    from gputraj.statistics.reference import Reference

    return Norm.of(Reference(**fields))


def _estimator(**fields: Any) -> Any:
    from gputraj.learning.centroids import NearestCentroid  # scikit-learn is slow to import
    from gputraj.learning.kmeans import KMeans
    from gputraj.learning.saving import Fitted

    return Fitted(**fields).estimator([KMeans, NearestCentroid])


# These names, and those of the records' fields, are the saved format. A new field needs a default.
_MAKERS: Makers = {
    "Mean": Mean,
    "Recipe": Recipe,
    "Warping": Warping,
    "Mix": Mix,
    "Registration": Registration,
    "Scatter": Scatter,
    "Reference": _norm,
    "Fitted": _estimator,
}


def restore(path: FilePath) -> Any:
    """Open a saved `Mean`, `Norm`, `KMeans` or `NearestCentroid`. Nothing in the file is run.

    Parameters
    ----------
    path
        The file that its `save` wrote.

    Returns
    -------
    Mean, Norm, KMeans or NearestCentroid
        Whichever was saved. It gives the same results as the original.

    Raises
    ------
    OSError
        If the file is damaged, or was saved in a newer format.

    Examples
    --------
    >>> import gputraj as gt
    >>> mean = gt.average(gt.rowing_strokes(10))
    >>> mean.save("stroke.npz")
    >>> np.array_equal(gt.restore("stroke.npz").nodes, mean.nodes)
    True
    """
    return read_record(path, _MAKERS)
