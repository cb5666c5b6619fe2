import gc
import weakref

from ocm_async.runtime.process import garbage


class Cycle:
    def __init__(self):
        self.itself = self


def test_a_large_cache_is_not_walked_again_but_its_cycles_go_in_the_end(monkeypatch):
    monkeypatch.setattr(garbage, "THAW_AFTER", 2)
    cycle = Cycle()
    gone = weakref.ref(cycle)
    gc.disable()  # so that the only collections are these
    try:
        with garbage.short_pauses():
            caches = [[[] for _ in range(garbage.FREEZE_AT)]]
            gc.collect()
            assert len(gc.get_objects()) < 1000

            del cycle
            gc.collect()
            assert gone()

            caches.append([[] for _ in range(garbage.FREEZE_AT)])
            gc.collect()
            gc.collect()
            assert not gone()
    finally:
        gc.unfreeze()
        gc.collect()
        gc.freeze()  # as conftest.py left it
        gc.enable()
