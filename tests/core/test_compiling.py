from numba.core.caching import CacheImpl

from fusebank.core.compiling import compiled


def test_function_compiles_where_no_folder_can_keep_the_result(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    doubled = compiled(lambda number: 2 * number)
    assert doubled(4) == 8
    assert doubled.signatures
