"""Where the GPU's work gets its kernels and its plans."""

from typing import Any

from gputraj.alignment.frame import Frame
from gputraj.backends.cuda import device
from gputraj.backends.cuda.plan import Card, Plan, Work, elastic_members, plan, scratch_bytes, tallied_members


class Launcher:
    """For the data of one frame. Its kernels are unchecked: users' work goes through `trust.TrustedLauncher`."""

    def __init__(self, frame: Frame, card: Card) -> None:
        self.frame = frame
        self.card = card

    def kernel(self, name: str, variant: device.Variant | None = None) -> device.Kernel:
        return device.kernel(name, self.frame.dtype, len(self.frame.origin), variant, self.frame.carried)

    def plan(self, work: Work) -> Plan:
        return plan(work, self.card, scratch_bytes())

    def elastic_members(self, grid: int, own_bytes: int) -> int:
        frame = self.frame
        return elastic_members(grid, frame.steering, frame.dtype.itemsize, own_bytes, self.card, scratch_bytes())

    def tallied_members(self, columns: int) -> int:
        return tallied_members(columns, self.card, scratch_bytes())

    def align(self, chosen: Plan, jobs: int, **arguments: Any) -> None:
        """One batch of alignments. Long ones take several launches, each of which goes on where the last stopped."""
        kernel = self.kernel("align", chosen.variant)
        for first in range(0, chosen.length, chosen.samples):
            device.wait()  # Ctrl-C could not call back launches that had been queued
            kernel.launch(
                threads=jobs * chosen.variant.team,
                block=chosen.block,
                jobs=jobs,
                block_bits=chosen.block_bits,
                first_sample=first,
                stop_sample=first + chosen.samples,
                **arguments,
            )


def estimated_card(only_team: int | None = None) -> Card:
    """This GPU, as far as its description tells. With a team, a card that knows of no other."""
    card = Card.estimated(device.processors(), device.double_cost())
    return card._replace(speeds={only_team: card.speeds[only_team]}) if only_team else card
