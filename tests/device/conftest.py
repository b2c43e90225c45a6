import pytest


@pytest.fixture(scope="module", params=["cuda", "hip"])
def api(request):
    return request.param
