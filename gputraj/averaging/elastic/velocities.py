"""Learning each group's mean root velocity, by aligning its sample and averaging in turn."""

from typing import NamedTuple

import numpy as np

from gputraj.alignment.templates import Registration, sine_waves
from gputraj.averaging.elastic.sample import Sample, read_at
from gputraj.averaging.recipe import Recipe

MOST_ROUNDS = 12
_CLOSE_MATCH = 0.08  # the misfit up to which a template keeps all its detail
_PASSES_BY_MISFIT = 60
LEAST_FALL = 0.01  # of the misfit; a smaller one moves the warps by less than the grid resolves


class Searched(NamedTuple):
    registration: Registration  # with no refinement, and no positions
    warps: np.ndarray  # (members, grid): the sample's, onto these templates
    velocities: np.ndarray  # (members, grid, channels): the sample's own root velocities
    history: np.ndarray  # (groups, MOST_ROUNDS): the mean misfit at each round, and NaN after the last
    converged: np.ndarray


def warped_velocities(velocities: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """The root velocities that the curves would have on the template's clock."""
    warped = read_at(velocities, warps)
    warped *= np.sqrt(np.maximum(np.gradient(warps, axis=1), 0))[..., None]
    return warped


def inverse(clocks: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The grid positions at which each of some mean warps reaches these times."""
    points = np.arange(clocks.shape[1])
    positions = np.array([np.interp(times, clock, points) for clock in clocks])
    positions[:, times == 0] = 0  # even if the clock stands still there
    return positions


def _unit(velocities: np.ndarray) -> np.ndarray:
    sizes = np.sqrt((velocities**2).sum(axis=2).mean(axis=1))
    return velocities / np.where(sizes > 0, sizes, 1)[:, None, None]


def _without_ripples(templates: np.ndarray, misfits: np.ndarray) -> np.ndarray:
    """Smooth the templates of groups that match badly.

    Much of their detail is chance. Each trajectory would lay its own tremors onto it, and the mean would then show it.
    """
    grid = templates.shape[1]
    passes = np.nan_to_num(np.maximum(misfits - _CLOSE_MATCH, 0)) * _PASSES_BY_MISFIT * (grid / 100) ** 2
    for done in range(int(np.ceil(passes.max()))):
        share = np.clip(passes - done, 0, 1)[:, None, None] / 4
        templates[:, 1:-1] += share * np.diff(templates, 2, axis=1)
    return templates


def _blank(sample: Sample) -> Registration:
    groups = sample.groups.count
    grid, channels = sample.curves.shape[1:]
    waves = sine_waves(grid).shape[1]
    return Registration(
        velocities=np.zeros((groups, grid, channels)),
        smoothing=sample.smoothing(),
        trust=np.zeros(groups),
        gains=np.empty((groups, waves, 0)),
        pulls=np.empty((groups, waves, 0)),
        positions=np.empty((groups, 0)),
    )


def _central(sample: Sample, velocities: np.ndarray) -> np.ndarray:
    """The velocities of each group's most typical member. Their plain mean may have lost peaks to blurring."""
    likeness = np.einsum("ngc,ngc->n", velocities, sample.groups.mean(velocities)[sample.labels])
    # Rounding must not choose between members that are equally typical, as any two alone are.
    typical = likeness >= np.maximum.reduceat(likeness, sample.firsts)[sample.labels] - 1e-3
    firsts = np.minimum.reduceat(np.where(typical, np.arange(len(typical)), len(typical)), sample.firsts)
    return velocities[firsts]


def learn_velocities(sample: Sample, recipe: Recipe, start: Sample | None) -> Searched:
    """`start` has a curve for each group, from which to begin."""
    registration = _blank(sample)
    dtype = sample.curves.dtype
    templates = registration.templates(recipe.warping, dtype)
    first = sample.warp(templates, with_velocities=True)
    velocities = first.velocities
    warps = first.positions.astype(np.float64)
    if start is None:
        registration.velocities[:] = _unit(_central(sample, velocities))
    else:
        registration.velocities[:] = _unit(start.warp(templates, with_velocities=True).velocities)

    history = np.full((sample.groups.count, MOST_ROUNDS), np.nan)
    converged = np.zeros(sample.groups.count, bool)
    misfits = np.zeros(len(warps))
    rounds = max(min(recipe.max_iter, MOST_ROUNDS), 1)
    for turn in range(rounds):
        members = np.flatnonzero(~converged[sample.labels])
        found = sample.warp(registration.templates(recipe.warping, dtype), members)
        warps[members] = found.positions
        misfits[members] = found.misfits
        history[~converged, turn] = sample.groups.mean(misfits)[~converged]
        if turn:
            converged |= history[:, turn] >= (1 - max(recipe.tol, LEAST_FALL)) * history[:, turn - 1]
        if converged.all() or turn == rounds - 1:
            break
        # The next template runs on the group's mean clock.
        positions = inverse(sample.groups.mean(warps), np.arange(warps.shape[1]))
        centred = read_at(warps[..., None], positions[sample.labels])[..., 0]
        means = sample.groups.mean(warped_velocities(velocities, centred))
        means = _unit(_without_ripples(means, history[:, turn]))
        registration.velocities[~converged] = means[~converged]
    return Searched(registration, warps, velocities, history, converged)
