"""Records NumPy arithmetic as a graph of operations, and compiles that to machine code. It knows nothing of robots.

Read `record.py` first: it has the state that a function works on.

    jit.py        traces such a function, and runs it
    noise.py      random numbers for it
    arrays.py     NumPy's functions on arrays of symbols
    functions.py  exp, log and trigonometry, from plain arithmetic
    program.py    memory, loops and branches, for code that is written for the tracer
    symbols.py    the values that record arithmetic
    graph.py      the operations, as data
    lanes.py      the emitter: from a graph to LLVM's text, with a robot in each vector lane
    machine.py    from that text to machine code
    cuda.py       the emitter for GPUs, whose PTX `cuda_driver.py` loads, and `in_jax.py` runs inside a JAX program
"""
