import shutil

import pytest

collect_ignore_glob = ["emulated_*.py"]  # They import CuPy.


@pytest.fixture(scope="module", params=["cuda", "emulated"])
def cupy(request):
    """CuPy on a real GPU, and CuPy with the GPU emulated."""
    cupy = pytest.importorskip("cupy")
    if request.param == "cuda":
        try:
            cupy.cuda.runtime.getDeviceCount()
        except cupy.cuda.runtime.CUDARuntimeError:
            pytest.skip("There is no GPU.")
        yield cupy
        return
    if shutil.which("g++") is None:
        pytest.skip("The emulator needs g++.")
    import emulated_gpu

    from varseg._backend import cuda

    with pytest.MonkeyPatch.context() as patch:
        emulated_gpu.install(patch)
        patch.setattr(cuda, "_thread", type(cuda._thread)())
        cuda._compiled.cache_clear()
        yield cupy
    cuda._compiled.cache_clear()
