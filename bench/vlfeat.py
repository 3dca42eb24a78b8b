"""VLFeat through ctypes (Debian: libvlfeat-dev). The peer in benchmarks and the oracle in tests."""

import ctypes
import ctypes.util
from ctypes import POINTER, c_double, c_float, c_int, c_size_t, c_void_p
from functools import cache

import numpy as np

from fvpipe.arrays import Matrix, Vector, as_matrix
from fvpipe.encoders.fisher.gmm import Mixture

FLOAT = 1
IMPROVED = 3


class DsiftFilter(ctypes.Structure):
    """The head of VlDsiftFilter. Its accessors are inline, so the library does not export them."""

    _fields_ = [
        ("size_steps_bounds_geometry", c_int * 13),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("n_frames", c_int),
        ("descriptor_size", c_int),
        ("frames", c_void_p),
        ("descriptors", POINTER(c_float)),
    ]


def available() -> bool:
    return ctypes.util.find_library("vl") is not None


@cache
def library() -> ctypes.CDLL:
    vl = ctypes.CDLL(ctypes.util.find_library("vl"))
    vl.vl_dsift_new_basic.restype = POINTER(DsiftFilter)
    vl.vl_gmm_new.restype = c_void_p
    for part in ("priors", "means", "covariances"):
        getattr(vl, f"vl_gmm_get_{part}").restype = POINTER(c_float)
    vl.vl_set_num_threads(c_size_t(1))
    return vl


def _address(array: Matrix) -> c_void_p:
    return array.ctypes.data_as(c_void_p)


def dense_sift(grey: Matrix, step: int = 4) -> Matrix:
    vl = library()
    sift = vl.vl_dsift_new_basic(grey.shape[1], grey.shape[0], step, 6)
    sift.contents.flat_window = 1
    vl.vl_dsift_process(sift, _address(grey))
    found = np.ctypeslib.as_array(sift.contents.descriptors, (sift.contents.n_frames, 128)).copy()
    vl.vl_dsift_delete(sift)
    return found


def fisher_vector(points: Matrix, mixture: Mixture) -> Vector:
    n_components, n_dims = mixture.means.shape
    vector = np.empty(2 * n_components * n_dims, np.float32)
    library().vl_fisher_encode(
        _address(vector), FLOAT, _address(mixture.means), c_size_t(n_dims), c_size_t(n_components),
        _address(mixture.variances), _address(mixture.weights),
        _address(points), c_size_t(len(points)), IMPROVED,
    )  # fmt: skip
    return vector


def run_em(points: Matrix, start: Mixture, n_iterations: int, floor: Vector) -> Mixture:
    vl = library()
    n_components, n_dims = start.means.shape
    gmm = c_void_p(vl.vl_gmm_new(FLOAT, c_size_t(n_dims), c_size_t(n_components)))
    parts = {"priors": start.weights, "means": start.means, "covariances": start.variances}
    for part, values in parts.items():
        getattr(vl, f"vl_gmm_set_{part}")(gmm, _address(values))
    vl.vl_gmm_set_covariance_lower_bounds(gmm, _address(floor.astype(np.float64)))
    vl.vl_gmm_set_max_num_iterations(gmm, c_size_t(n_iterations))
    vl.vl_gmm_em(gmm, _address(points), c_size_t(len(points)))
    fitted = [
        as_matrix(np.ctypeslib.as_array(getattr(vl, f"vl_gmm_get_{part}")(gmm), old.shape).copy())
        for part, old in parts.items()
    ]
    vl.vl_gmm_delete(gmm)
    return Mixture(*fitted)
