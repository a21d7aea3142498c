"""Each function adds its cases to one model, which is called several times."""

import numpy as np
from flat_model import NONE, RELU, RELU6, TANH, Graph

BATCH, STEPS, INPUTS, CELLS = 3, 4, 5, 6


def matrix(g, hybrid, *shape):
    if hybrid:
        return g.const(g.values("int8", *shape) | 1, (g.rng.uniform(0.003, 0.008), 0))
    return g.const(g.values("float32", *shape) / 2)


def sequence(g, time_major, dtype="float32"):
    return g.random(dtype, *((STEPS, BATCH) if time_major else (BATCH, STEPS)), INPUTS)


def lstm_inputs(g, hybrid=False, coupled=False, peepholes=False, projected=0, normalized=False):
    """The weights, the state and the coefficients of normalisation."""
    outputs = projected or CELLS

    def gates(make, count=4):
        return [None if coupled else make(), *(make() for _ in range(count - 1))]

    weights = gates(lambda: matrix(g, hybrid, CELLS, INPUTS)) + gates(lambda: matrix(g, hybrid, CELLS, outputs))
    weights += gates(lambda: matrix(g, hybrid, CELLS) if peepholes else None, 3) + gates(
        lambda: matrix(g, False, CELLS)
    )
    weights += [matrix(g, hybrid, outputs, CELLS), matrix(g, False, outputs)] if projected else [None, None]
    state = [g.state("float32", (BATCH, outputs)), g.state("float32", (BATCH, CELLS))]
    return weights, state, gates(lambda: matrix(g, False, CELLS)) if normalized else []


def lstms(g):
    variants = [
        ({}, {"act": TANH}),
        ({"coupled": True, "peepholes": True}, {"act": RELU6, "cellClip": 0.7}),
        ({"peepholes": True, "projected": 4, "normalized": True}, {"act": TANH, "projClip": 0.6}),
        ({"hybrid": True}, {"act": TANH, "projClip": 0.1}),
        ({"hybrid": True, "peepholes": True, "projected": 4}, {"act": TANH, "asymmetricQuantizeInputs": True}),
    ]
    for index, (parts, fields) in enumerate(variants):
        weights, state, norms = lstm_inputs(g, **parts)
        g.case(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            sequence(g, index % 2),
            *weights,
            *state,
            *norms,
            timeMajor=index % 2,
            **fields,
        )
        weights, state, norms = lstm_inputs(g, **parts)
        g.case("LSTM", g.random("float32", BATCH, INPUTS), *weights, *state, *norms, **fields)
    for flag in (False, True):
        forward, backward = lstm_inputs(g, hybrid=flag, peepholes=flag), lstm_inputs(g, hybrid=flag, coupled=flag)
        inputs = [sequence(g, flag), *forward[0], *backward[0], *forward[1], *backward[1], *[None] * 9]
        g.case("BIDIRECTIONAL_SEQUENCE_LSTM", *inputs, count=2 - flag, act=TANH, timeMajor=flag, mergeOutputs=flag)


def integer_lstms(g):
    for coupled, projected, cell_scale, clip in ((False, 0, 2**-11, 10), (True, 0, 2**-15, 0), (False, 8, 2**-9, 0.8)):
        weights = lstm_inputs(g, True, coupled, projected=projected)[0]
        for position in (11, 12, 13, 14, 16):
            size = projected if position == 16 else CELLS
            weights[position] = weights[position] and g.const(g.values("int32", size) * 40, (1e-4, 0))
        hidden = (1 / 140, 0 if projected else -7)
        out = (0.011, 5) if projected else hidden
        state = [g.state("int8", (BATCH, projected or CELLS), out), g.state("int16", (BATCH, CELLS), (cell_scale, 0))]
        intermediates = [*(g.tensor("int16", (), (2**-12, 0)) for _ in range(4)), g.tensor("int8", (), hidden)]
        inputs = [sequence(g, coupled, "int8"), *weights, *state, *[None] * 4]
        fields = {"act": TANH, "timeMajor": coupled, "cellClip": clip, "projClip": clip}
        g.case("UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs, q=out, intermediates=intermediates, **fields)


def simple_cells(g):
    def cell(hybrid):
        weights = [matrix(g, hybrid, CELLS, INPUTS), matrix(g, hybrid, CELLS, CELLS), matrix(g, False, CELLS)]
        return [*weights, g.state("float32", (BATCH, CELLS))]

    for hybrid, flag, act in ((False, False, TANH), (False, True, NONE), (True, False, RELU), (True, True, TANH)):
        fields = {"act": act, "asymmetricQuantizeInputs": flag}
        g.case("RNN", g.random("float32", BATCH, INPUTS), *cell(hybrid), **fields)
        g.case("UNIDIRECTIONAL_SEQUENCE_RNN", sequence(g, flag), *cell(hybrid), timeMajor=flag, **fields)
        time_major = flag and not hybrid
        inputs = [sequence(g, time_major), *cell(hybrid), *cell(hybrid), None, None, None]
        g.case(
            "BIDIRECTIONAL_SEQUENCE_RNN", *inputs, count=2 - hybrid, timeMajor=time_major, mergeOutputs=hybrid, **fields
        )
        rank = 1 + flag
        inputs = [
            matrix(g, hybrid, CELLS, INPUTS),
            matrix(g, hybrid, CELLS, 3),
            matrix(g, False, CELLS // rank) if flag else None,
        ]
        g.case(
            "SVDF",
            g.random("float32", BATCH, INPUTS),
            *inputs,
            g.state("float32", (BATCH, CELLS * 3)),
            rank=rank,
            **fields,
        )


def handle(g, name):
    return g.op("VAR_HANDLE", to="resource", container="", sharedName=name)


def add_to_variable(g, name, amount):
    variable = handle(g, name)
    g.op("ASSIGN_VARIABLE", variable, g.op("ADD", g.op("READ_VARIABLE", variable, to="float32"), amount), to=[])


def counting_loop(g, limit, starts, shapes, step):
    """Runs step(body, count, *carried) for count = 0, 1, ..., limit - 1."""
    condition, body = Graph(g.model), Graph(g.model)
    types = [("int32", ()), ("int32", ()), *zip((start.dtype for start in starts), shapes, strict=True)]
    tested, carried = ([graph.parameter(*each) for each in types] for graph in (condition, body))
    condition.case("LESS", tested[0], tested[1], to="bool")
    body.give(body.op("ADD", carried[0], 1), carried[1], *step(body, carried[0], *carried[2:]))
    fields = {"condSubgraphIndex": condition.index, "bodySubgraphIndex": body.index}
    return g.op("WHILE", 0, limit, *starts, to=[dtype for dtype, _ in types], **fields)[2:]


def branch(g, condition, x, shape, if_true, if_false):
    graphs = Graph(g.model), Graph(g.model)
    for graph, build in zip(graphs, (if_true, if_false), strict=True):
        graph.give(build(graph, graph.parameter(x.dtype, shape)))
    return g.op("IF", condition, x, to=x.dtype, thenSubgraphIndex=graphs[0].index, elseSubgraphIndex=graphs[1].index)


def control_flow(g):
    x = g.random("float32", 4, 3)
    for condition in (np.bool_(True), np.array([False]), g.const(np.bool_(False))):
        g.give(branch(g, condition, x, (4, 3), lambda h, y: h.op("TANH", y), lambda h, y: h.op("SQUARE", y)))

    def alternate(body, count, y):
        is_even = body.op("EQUAL", body.op("FLOOR_MOD", count, 2), 0, to="bool")
        return [branch(body, is_even, y, (4, 3), lambda h, z: h.op("SIN", z), lambda h, z: h.op("ADD", z, z))]

    for limit in (np.int32(5), np.int32(0)):
        g.give(*counting_loop(g, limit, [x], [(4, 3)], alternate))

    def grow(body, _, y):
        return [body.op("CONCATENATION", y, body.op("COS", y), axis=0)]

    g.give(*counting_loop(g, 3, [x], [(4, 3)], grow))

    def replace_item(body, count, items):
        def bounds(first, rest):
            return body.op("CONCATENATION", body.op("RESHAPE", first, [1]), [rest], axis=0)

        item = body.op("EXPAND_DIMS", body.op("EXP", body.op("GATHER", items, count)), 0)
        head = body.op("SLICE", items, [0, 0], bounds(count, -1))
        tail = body.op("SLICE", items, bounds(body.op("ADD", count, 1), 0), [-1, -1])
        return [body.op("CONCATENATION", head, item, tail, axis=0)]

    g.give(*counting_loop(g, np.int32(3), [x], [(4, 3)], replace_item))


def variables(g):
    start = Graph(g.model)
    for name in ("total", "fixed", "inner"):
        start.op("ASSIGN_VARIABLE", handle(start, name), start.const(g.values("float32", 3)), to=[])
    g.op("CALL_ONCE", to=[], initSubgraphIndex=start.index)
    x = g.random("float32", 3)
    g.case("READ_VARIABLE", handle(g, "total"), to="float32")
    add_to_variable(g, "total", x)
    g.op("ASSIGN_VARIABLE", handle(g, "temporary"), x, to=[])

    def accumulate(h, y):
        add_to_variable(h, "inner", y)
        return h.op("SIN", y)

    # Nothing uses the results of these.
    for flag in (True, False):
        branch(g, np.bool_(flag), x, (3,), accumulate, lambda h, y: h.op("NEG", y))
    counting_loop(g, np.int32(3), [x], [(3,)], lambda body, _, y: [accumulate(body, y)])
    for name in ("total", "fixed", "inner", "temporary"):
        g.case("READ_VARIABLE", handle(g, name), to="float32")


GROUPS = [lstms, integer_lstms, simple_cells, control_flow, variables]
