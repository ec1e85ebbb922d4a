"""The free energy of a chain's visible state, once its `hidden_sums` are v W."""

from .engine.functions import unit_numbers
from .engine.jit import Record, kernel
from .engine.matrix import load
from .engine.simd import PANEL, fma, lane_sum, where, zeros
from .units import log_normaliser


@kernel
def free_energy(machine: Record, chains: Record, row: int) -> float:
    parameters, steepness, total = machine.parameters, machine.hidden.steepness, zeros()
    for column in range(0, chains.v.columns, PANEL):
        v = where(unit_numbers(column) < chains.v.columns, load(chains.v, row, column), 0.0)
        bias = load(parameters.visible_bias, 0, column)
        total = fma(v, load(machine.precision, 0, column) * v * 0.5 - bias, total)
    hidden = log_normaliser(
        chains.hidden_sums, parameters.hidden_bias, machine.hidden_base, row, 1.0, steepness
    )
    return steepness * lane_sum(total) - hidden


@kernel
def annealing_work(machine: Record, chains: Record, row: int, before: float, beta: float) -> float:
    """F(v; before) - F(v; beta). The visible units' part is linear in β."""
    parameters, steepness, total = machine.parameters, machine.hidden.steepness, zeros()
    width, sums, biases = chains.v.columns, chains.hidden_sums, parameters.hidden_bias
    for column in range(0, width, PANEL):
        v = load(chains.v, row, column)
        if width - column < PANEL:
            v = where(unit_numbers(column) < width, v, 0.0)
        rise = load(parameters.visible_bias, 0, column) - load(machine.visible_base, 0, column)
        total = fma(v, rise, total)
    work = steepness * (beta - before) * lane_sum(total)
    work += log_normaliser(sums, biases, machine.hidden_base, row, beta, steepness)
    return work - log_normaliser(sums, biases, machine.hidden_base, row, before, steepness)
