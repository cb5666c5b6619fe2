import asyncio

from hypothesis import given
from hypothesis import strategies as st

from ocm_async.kube.semaphore import KeyedSemaphore


@given(st.lists(st.tuples(st.sampled_from(["ask", "leave", "cancel"]), st.integers(0, 5))))
async def test_each_key_admits_as_many_as_it_may_and_nothing_is_kept(script):
    semaphore, inside, tasks = KeyedSemaphore(2), [], {}

    async def hold(key, leave):
        async with semaphore.holding(key):
            inside.append(key)
            try:
                await leave.wait()
            finally:
                inside.remove(key)

    for action, number in [*script, *[("cancel", 0)] * len(script)]:
        if action == "ask":
            leave = asyncio.Event()
            tasks[asyncio.create_task(hold(number % 2, leave))] = number % 2, leave
        elif tasks:
            task = list(tasks)[number % len(tasks)]
            task.cancel() if action == "cancel" else tasks[task][1].set()
        for _ in range(len(tasks) + 2):
            await asyncio.sleep(0)
        tasks = {task: it for task, it in tasks.items() if not task.done()}
        for key in (0, 1):
            assert inside.count(key) == min(2, [it[0] for it in tasks.values()].count(key))
    assert not any(isinstance(held, dict) and held for held in vars(semaphore).values())
