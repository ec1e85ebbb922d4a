"""dbn fit, export and sample"""

from .commands.export import export
from .commands.fit import fit
from .commands.sample import sample

COMMANDS = (fit, export, sample)
