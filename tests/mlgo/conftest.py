import pytest


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    """Plugins are slow to build, so the tests of a file share one cache."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_CACHE", str(folder))
        yield folder
