"""The asyncio client's classes against the sync ones, name by name."""

import asyncio
import inspect
import pydoc
import typing
from collections.abc import AsyncIterator, Iterator

import pytest

import pathwood
from pathwood import aio
from pathwood.encoders import Encoders
from tests.squares import draw, taught, truth

SYNC = vars(pathwood) | {"Encoders": Encoders}
TWINS = {SYNC[name.removeprefix("Async")]: getattr(aio, name) for name in aio.__all__}
METHODS = [
    pytest.param(method, getattr(twin, name, None), id=f"{sync.__name__}.{name}")
    for sync, twin in TWINS.items()
    for name, method in inspect.getmembers(sync, inspect.isfunction)
    if not name.startswith("_")
]


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def twinned(hint):
    """The type that a twin must return where the sync method returns `hint`."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (list, Iterator):
        return (list if origin is list else AsyncIterator)[twinned(parts[0])]
    return TWINS.get(hint, hint)


def test_every_class_that_makes_calls_has_a_twin():
    classes = (SYNC[name] for name in pathwood.__all__)
    handles = {
        each
        for each in classes
        if inspect.isfunction(each.__init__)
        and "connection" in inspect.signature(each.__init__).parameters
    }
    assert pathwood.Session in handles
    assert handles <= TWINS.keys()


def test_every_method_property_and_field_has_a_twin(client, animals, name):
    segmenter, canvas = taught(client, name)
    job = animals.spread_labels(tags=["ant", "bee"], dry_run=True).cancel()
    handles = [
        *(client, client.encoders, animals, animals.tags, animals.start_session(item="cat-1")),
        *(job, client.batch(job.id), segmenter, canvas, segmenter.open(draw(truth()))),
        canvas.segment(),
    ]
    assert set(map(type, handles)) == TWINS.keys()
    for handle in handles:
        twin = pathwood.AsyncClient() if handle is client else TWINS[type(handle)](handle)
        # The generated stubs block, and grpc.aio has its own.
        assert public(twin) == public(handle) - {"connection"}, type(handle)
        for field in inspect.get_annotations(type(twin)).keys() - {"_sync"}:
            assert getattr(twin, field) == getattr(handle, field)


@pytest.mark.parametrize(("method", "twin"), METHODS)
def test_a_twin_has_the_arguments_and_the_result_of_its_method(method, twin):
    def arguments(function):
        parameters = list(inspect.signature(function).parameters.values())[1:]
        return [(each.name, each.kind, each.default) for each in parameters]

    assert arguments(twin) == arguments(method)
    returns = twinned(inspect.signature(method).return_annotation)
    assert inspect.signature(twin).return_annotation == returns
    lazy = typing.get_origin(returns) is AsyncIterator
    assert (inspect.isasyncgenfunction if lazy else inspect.iscoroutinefunction)(twin)
    assert twin.__doc__ or not method.__doc__


def test_help_shows_signatures_and_docstrings():
    text = pydoc.plaintext.document(aio.AsyncCollection)
    assert "async start_session(self, *, method: str = 'auto'" in text
    assert "-> pathwood.aio.collection.AsyncSession" in text
    assert pathwood.Collection.search.__doc__ in text


def test_a_client_made_outside_any_loop_serves_one_after_another(server, animals):
    twin = pathwood.AsyncClient(server.address)
    handle = asyncio.run(twin.collection(animals.name))
    assert [asyncio.run(handle.count()) for _ in range(2)] == [120, 120]
    asyncio.run(twin.close())
