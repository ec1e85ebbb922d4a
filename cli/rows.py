"""dbn predict, transform, impute and score"""

from .commands.predict import predict
from .commands.tables import impute, score
from .commands.transform import transform

COMMANDS = (predict, transform, impute, score)
